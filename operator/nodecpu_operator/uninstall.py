"""Removes what nodecpu wrote: Node labels, pod flags, profiles and verdicts. Helm runs it after an uninstall."""

from nodecpu_operator.hooks.cleanup import clean_up_after_release
from nodecpu_operator.hooks.command import run_hook

if __name__ == "__main__":
    run_hook(__doc__, clean_up_after_release)
