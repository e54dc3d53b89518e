"""The folders, files and tests that `make test` leaves to `make test-slow`.

A single test can also be marked where it stands, with `@pytest.mark.slow`.
"""

SLOW = (
    # Training, and making or measuring packs
    "tests/benchmarks/",
    "tests/gpu/",
    "tests/service/cli/test_liveness_commands.py",
    "tests/model/packs_add/",
    "tests/model/training/",
    "tests/service/cli/test_liveness_commands.py",
    "tests/service/cli/test_measuring.py",
    # Packaging, the examples and the manual
    "tests/test_clone.py",
    "tests/test_demo.py",
    "tests/test_docs.py::test_a_page_s_commands_work",
    "tests/test_examples.py",
    "tests/test_wheel.py",
    # What earlier releases stored
    "tests/release/test_databases.py",
    # Rates over hundreds of images, and thousands of writes
    "tests/model/matching/test_learning.py::test_strangers_score_no_higher",
    "tests/model/matching/test_pooling.py::test_strangers_match_about_as_rarely",
    "tests/model/packs/test_face.py::test_people_are_told_apart",
    "tests/service/server/admin/test_privacy.py::test_thousands_of_deletes",
    "tests/service/server/backup/test_restore.py::test_any_set_of_exports_in_any_order",
    "tests/service/server/decisions/test_recognition.py::test_a_tilted_eye_is_shortlisted",
    "tests/service/server/decisions/test_recognition.py::test_rank_1_on_lfw",
    "tests/service/tools/staff_import/test_damaged_lists.py",
    "tests/service/tools/watch/test_recordings.py",
    # Tests that start servers of their own, cause faults, or wait for real time to pass
    "tests/service/server/access/test_greedy_clients.py",
    "tests/service/server/backup/test_maintenance.py",
    "tests/service/server/index/test_redis_files.py",
    "tests/service/server/running/",
    "tests/service/store/test_storage.py",
    "tests/service/tools/watch/test_door_timing.py",
    "tests/service/tools/watch/test_live.py",
    # Long searches for faults, very large images, and most of the console
    "tests/model/capture/test_limits.py",
    "tests/service/server/api/console/test_accessibility.py",
    "tests/service/server/api/console/test_activity.py",
    "tests/service/server/api/console/test_enrol.py",
    "tests/service/server/api/console/test_keys.py",
    "tests/service/server/api/console/test_other_sites.py",
    "tests/service/server/api/console/test_people.py",
    "tests/service/server/api/test_openapi.py",
    "tests/service/server/index/test_index.py",
    "tests/service/store/test_model.py",
)
