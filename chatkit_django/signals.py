"""Signals, each sent after the commit of what it reports. A receiver's exception is logged and goes no further."""

from django.dispatch import Signal

#: A run completed, failed or was interrupted. Sender: Run. Arguments: `run`.
run_finished = Signal()

#: A tool call waits for a person. Sender: Run. Arguments: `run`, `part`.
approval_requested = Signal()

#: A user rated a message. Sender: Feedback. Arguments: `feedback`.
feedback_given = Signal()
