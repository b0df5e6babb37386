"""The records that flow through the system: frames, detections, events and reports."""
