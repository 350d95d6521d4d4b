"""E²LM: the change in U and V that inserted, expired and corrected rows make, in one pass.

It is Algorithm 1 with a sign on each row. An inserted row adds, an expired row subtracts, and
a corrected row subtracts its old form and adds its new one.

    python -m mr_elm.jobs.mr_delta -r inline --model model --insert new.csv --expire old.csv
"""

from mr_elm.jobs.mr_train import MRTrain
from mr_elm.tasks.job import OPERATIONS, Job


class MRDelta(MRTrain):
    def configure_standalone_args(self) -> None:
        for operation in OPERATIONS:
            self.arg_parser.add_argument(
                f"--{operation}", action="append", default=[], metavar="DATA", help="as in update"
            )

    def prepare(self) -> Job:
        from mr_elm.jobs import prepare
        from mr_elm.model import load_spec
        from mr_elm.tables.source import Reading

        if not self.options.model or self.options.args:
            self.arg_parser.error("give --model, and files through --insert, --expire or --correct")
        data = {operation: getattr(self.options, operation) for operation in OPERATIONS}
        return prepare.update_job(load_spec(self.options.model), data, Reading())


if __name__ == "__main__":
    MRDelta.run()
