"""`msdgr events`: delivers events to a webhook or to an MQTT broker."""
