CREATE TABLE schema_changes (schema_version);
CREATE TABLE states_meta (metadata_id, entity_id);
CREATE TABLE state_attributes (attributes_id, shared_attrs);
CREATE TABLE event_types (event_type_id, event_type);
CREATE TABLE events (event_type_id, context_id_bin);
CREATE TABLE states (
    state_id, metadata_id, state, last_updated_ts, last_changed_ts, old_state_id, attributes_id,
    context_id_bin, context_user_id_bin, context_parent_id_bin
);
INSERT INTO schema_changes VALUES (53);
INSERT INTO states_meta VALUES (1, 'light.hall'), (2, 'binary_sensor.hall');
INSERT INTO state_attributes VALUES (1, '{"device_class": "motion", "friendly_name": "Hall"}');
INSERT INTO event_types VALUES (1, 'automation_triggered');
INSERT INTO events VALUES (1, x'03');
INSERT INTO states VALUES
    (1, 2, 'on', 1780000000.5, NULL, NULL, 1, x'01', NULL, NULL),
    (2, 1, 'on', 1780000001.5, NULL, NULL, NULL, x'02', x'0a', NULL),
    (3, 1, 'off', 1780000090.5, NULL, 2, NULL, x'03', NULL, NULL);
