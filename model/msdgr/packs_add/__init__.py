"""`msdgr packs add`: makes a face pack around another project's model."""
