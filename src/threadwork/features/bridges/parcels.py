"""What waits in the outbox for a platform."""

import msgspec

from threadwork.features.bridges.answer_messages import AnswerStep
from threadwork.features.bridges.platforms.outgoing import Outgoing
from threadwork.plan.files import FileValue
from threadwork.schemas.bridges import Conversation, Ref


class Parcel(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A storage format. It names events, because their messages may not have been sent yet."""

    conversation: Conversation
    message: Outgoing = Outgoing([])
    event: str | None = None
    """What it is a copy of."""
    parent: str | None = None
    """The event that it replies to, reacts to or edits."""
    root: str | None = None
    quoted: Ref | None = None
    """A message to reply to that is no event."""
    replaces: str | None = None
    """The delivery whose message it edits."""
    part: int | None = None
    """It takes the place of this part of `event`'s copy, counted from 0, if there is a copy."""
    is_last_part: bool = False
    """The parts after that one are emptied."""
    emoji: str = ""
    outside_window: bool = False
    """The window was found closed, whatever the ledger says."""
    may_repeat: bool = False
    """It may have arrived before, as another delivery."""
    asks: str | None = None
    """The member whose reply to it is a command's argument."""
    file: FileValue | None = None
    """It goes in place of `message`, unless the platform does not take it."""
    destination: str = ""
    """Where the file's reader has asked for it."""
    removes: bool = False
    """It only takes `event`'s copies away."""
    answer: AnswerStep | None = None

    @property
    def is_edit(self) -> bool:
        return self.replaces is not None or self.part is not None

    @property
    def posts_nothing(self) -> bool:
        """So it cannot show twice."""
        is_in_passing = self.answer is not None and self.answer.deed in ("extend", "delete")
        return bool(self.emoji) or self.removes or is_in_passing
