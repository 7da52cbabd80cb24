"""The `%%npulens_record` cell magic, which `%load_ext npulens` adds."""

import keyword
import shlex
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic_arguments import MagicArgumentParser

from npulens.model.profile import Profile
from npulens.recorder.run import record

_NAME = "npulens_record"


def _parser() -> MagicArgumentParser:
    parser = MagicArgumentParser(
        f"%%{_NAME}", description="Run the cell under the profiler, once for each step."
    )
    parser.add_argument("name", nargs="?", default="profile", help="The variable for the profile.")
    parser.add_argument("--steps", type=int, default=1, help="Runs to record.")
    parser.add_argument("--warmup", type=int, default=0, help="Unrecorded runs before those.")
    parser.add_argument("--no-stacks", dest="stacks", action="store_false", help="Skip stacks.")
    parser.add_argument("--execution-trace", action="store_true", help="Record data flow too.")
    parser.add_argument("--folder", help="Keep the profiler's files in this folder.")
    return parser


def load_ipython_extension(shell: Any) -> None:
    parser = _parser()

    def record_cell(line: str, cell: str) -> Profile:
        options = parser.parse_args(shlex.split(line))
        if not options.name.isidentifier() or keyword.iskeyword(options.name):
            raise UsageError(f"{options.name!r} cannot be the name of a variable.")
        source = shell.transform_cell(cell)
        # The blank line stands for the magic's own, so that line numbers are the cell's.
        source = f"\n{source}"
        code = compile(source, shell.compile.cache(source), "exec", dont_inherit=True)
        with record(**vars(options)) as run:
            for _ in range(options.warmup + options.steps):
                exec(code, shell.user_global_ns, shell.user_ns)
                run.step()
        shell.user_ns[options.name] = run.profile
        return run.profile

    record_cell.__doc__ = parser.format_help()
    shell.register_magic_function(record_cell, "cell", _NAME)
