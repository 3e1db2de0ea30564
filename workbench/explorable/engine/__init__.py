"""The computation behind a session. It reads stored arrays and proposes new ones, never writing."""
