"""What a person asks for. Every way in calls these, so each rule is written once."""
