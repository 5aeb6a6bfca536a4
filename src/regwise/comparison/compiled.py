"""The kernels of whatever `explain` reads. The debug twin is compiled only if names are wanted."""

from functools import cached_property

from regwise.analysis.study import Study
from regwise.analysis.subject import Subject, prepare_subjects
from regwise.inputs.kinds import is_source, read_kernels
from regwise.inputs.request import Request
from regwise.model.errors import NoKernelError, RegwiseError
from regwise.naming.twin.compiling import Twin, start_twin


class Compiled:
    def __init__(self, request: Request, block: int | None) -> None:
        self._request = request
        try:
            kernels = request.kernels or read_kernels(request)
        except NoKernelError:
            kernels = []
        if lacking := next((kernel for kernel in kernels if kernel.cubin is None), None):
            raise RegwiseError(
                f"{request.path} gives no machine code, and so no counts to go by",
                detail="\n".join(lacking.notes),
                help="give a whole module that ptxas accepts, or what was built from it",
            )
        self.subjects = prepare_subjects(kernels, block, 0)

    def study(self, subject: Subject) -> Study:
        return Study(subject, self._twin)

    @cached_property
    def _twin(self) -> Twin | None:
        request = self._request
        if request.kernels or not is_source(request):
            return None
        return start_twin(request.unit, request.flags, request.arch)
