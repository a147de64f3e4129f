"""Adapters that turn ports and topics into events."""
