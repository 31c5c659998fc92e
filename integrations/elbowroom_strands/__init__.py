"""Elbowroom for Strands agents."""

from elbowroom.extras import require

require("strands", "strands")

from elbowroom_strands.entry_points import ElbowroomConversationManager, ElbowroomPlugin  # noqa: E402

__all__ = ["ElbowroomConversationManager", "ElbowroomPlugin"]
