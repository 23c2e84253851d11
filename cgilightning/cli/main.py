"""The entry point. Only the chosen command's module is imported, so that start-up is quick."""

import argparse
import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import cgilightning
from cgilightning.cli.streams import checked_output
from cgilightning.display.progress import is_terminal
from cgilightning.errors import Interrupted, LostProcess, UserError
from cgilightning.runs.notices import quiet_matplotlib

# Each is a module in commands/, with EXAMPLE, add_arguments(parser) and run(arguments).
COMMANDS = {
    "categories": "print a set of categories, one a line",
    "corpus": "show what is read from a corpus",
    "train": "learn a categorial grammar from sentences",
    "guide": "write the trees that guide a run, without training a grammar",
    "fit-guide": "fit the guide's network to treebanks",
    "parse": "parse sentences with one run or an ensemble",
    "surprisal": "give each word's surprisal, from one run or a mixture",
    "judge": "score a run on minimal pairs",
    "evaluate": "score parses against gold trees",
    "grammar": "show or export what a run learned",
    "sample": "generate sentences from a run's grammar",
    "sweep": "run a W&B sweep file locally",
    "report": "write figures, tables and a page about runs",
    "tsg": "learn a latent tree substitution grammar from trees",
}
EXAMPLES = """example:
  cgilightning train data.train=speech.txt out=runs/speech
  echo "where is the dog ?" | cgilightning parse runs/speech

`cgilightning COMMAND --help` gives a command's options and an example."""


class _Parser(argparse.ArgumentParser):
    _is_intermixing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Options may stand between a command's other arguments, as in `sweep F --count 1 a=b`."""
        parsed, left_over = super().parse_known_args(args, namespace)
        if not left_over or self._subparsers or self._is_intermixing:
            return parsed, left_over
        self._is_intermixing = True  # the call below can come back to this method
        return self.parse_known_intermixed_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")


class _Version(argparse.Action):
    """argparse's own action would have every command look the version up."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        print(parser.prog, cgilightning.__version__)
        parser.exit()


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """The result's `run_command` carries them out."""
    parser = _Parser(
        prog="cgilightning",
        description="Learn a grammar from raw sentences.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("-V", "--version", action=_Version, nargs=0, help="show the version")
    commands = parser.add_subparsers(
        title="commands", dest="command", metavar="COMMAND", required=True
    )
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if argv and argv[0] == name:
            module = importlib.import_module(f"{__package__}.commands.{name.replace('-', '_')}")
            command.epilog = f"example:\n  {module.EXAMPLE}"
            module.add_arguments(command)
            command.set_defaults(run_command=module.run)
    return parser.parse_args(argv)


def _fail(cause: BaseException, status: int) -> int:
    line = str(cause)
    if isinstance(cause, OSError) and cause.filename and cause.strerror:
        line = f"{cause.filename}: {cause.strerror}"
    print(f"cgilightning: {line}", file=sys.stderr)
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if is_own_process := argv is None:
        # A search of all objects for garbage takes half a second once torch is loaded.
        gc.set_threshold(*gc.get_threshold()[:2], 1000)
    notices = logging.StreamHandler(sys.stderr)
    if is_terminal(sys.stderr) and os.environ.get("TERM", "dumb") != "dumb":
        # A notice takes the place of a progress bar, which then draws itself again below.
        notices.setFormatter(logging.Formatter("\r\x1b[K%(message)s"))
    logger = logging.getLogger("cgilightning")
    logger.addHandler(notices)
    logger.setLevel(logging.INFO)
    try:
        with checked_output(), quiet_matplotlib():
            arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
            arguments.run_command(arguments)
    except BrokenPipeError:  # the reader has gone, as with `| head`
        return 141
    except (UserError, OSError) as error:
        return _fail(error, 2)
    except LostProcess as error:
        return _fail(error, 1)
    except Interrupted as error:
        return _fail(error, 128 + error.signal)
    except KeyboardInterrupt:
        return 130
    finally:
        logger.removeHandler(notices)
        # An ending process needs no last search for garbage, but Triton would report it as leaks.
        if is_own_process and "triton" not in sys.modules:
            gc.freeze()
    return 0
