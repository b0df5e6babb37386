"""The channel: where the fluid is, which way it flows, its profile across the cross-section, and how that varies."""

from .description import ChannelFlow, describe_flow
from .fluid import find_fluid
from .section import Channel, Shape
from .tables import grouped_profiles, phase_tables, section_table, with_speeds

__all__ = [
    "Channel",
    "ChannelFlow",
    "Shape",
    "describe_flow",
    "find_fluid",
    "grouped_profiles",
    "phase_tables",
    "section_table",
    "with_speeds",
]
