"""Every use of NVML. It only reads: no setting is changed and no process is signalled."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from ktui.errors import InputError
from ktui.language import tr, translatable
from ktui.machine.neighbours import Processes, others_computing, others_drawing
from ktui.machine.turns import idle_workers
from ktui.model.gpu import Gpu
from ktui.model.job import Environment
from ktui.model.run import CardReading

_POWER_CAP_BIT = 0x04
_THROTTLE_BITS = {
    _POWER_CAP_BIT: translatable("power cap"),
    0x08: translatable("hardware slowdown"),
    0x20: translatable("thermal"),
    0x40: translatable("hardware thermal"),
    0x80: translatable("power brake"),
}
# NVML_FI_DEV_POWER_INSTANT, in milliwatts.
_INSTANT_POWER_FIELD = 186
_NOT_OFFERED = ("NotSupported", "FunctionNotFound", "NoPermission", "LibraryMismatchError")


@dataclass(frozen=True)
class Driver:
    """NVIDIA's driver and the cards that it has.

    `cuda` is the newest that it runs. Each card is a name and a compute capability.
    """

    version: str
    cuda: tuple[int, int]
    cards: tuple[tuple[str, tuple[int, int]], ...]


@dataclass(frozen=True)
class Draw:
    """How hard a card is working at this moment. What it does not report is None.

    `capped` is whether the driver is lowering the clock to keep within `limit_w`.
    """

    clock_mhz: int | None
    power_w: float | None
    limit_w: float | None
    capped: bool | None


def ask_driver() -> Driver | str:
    """The driver with all its cards, or NVML's error."""
    import pynvml as nvml

    try:
        nvml.nvmlInit()
        major, rest = divmod(nvml.nvmlSystemGetCudaDriverVersion(), 1000)
        handles = map(nvml.nvmlDeviceGetHandleByIndex, range(nvml.nvmlDeviceGetCount()))
        cards = tuple(
            (nvml.nvmlDeviceGetName(each), nvml.nvmlDeviceGetCudaComputeCapability(each))
            for each in handles
        )
        return Driver(nvml.nvmlSystemGetDriverVersion(), (major, rest // 10), cards)
    except (nvml.NVMLError, nvml.NVMLLibraryMismatchError) as error:
        return str(error)


class Card:
    """One card or MIG slice, found by UUID, as NVML ignores CUDA_VISIBLE_DEVICES.

    A slice has processes and memory of its own. Its clock, power and temperature are its card's.
    """

    def __init__(
        self, uuid: str | None, worker_pids: Collection[int], nvml: ModuleType | None = None
    ) -> None:
        if nvml is None:
            import pynvml

            nvml = pynvml
        self._nvml: Any = nvml
        self._worker_pids = worker_pids
        self._uuid = uuid or ""
        self._errors = (self._nvml.NVMLError, self._nvml.NVMLLibraryMismatchError)
        self._failure: str | None = None
        self._handle = self._own_handle = None
        self.driver: str | None = None
        try:
            self._nvml.nvmlInit()
            self.driver = self._nvml.nvmlSystemGetDriverVersion()
            self._handle, self._own_handle = self._find(self._uuid)
        except self._errors as error:
            self._failure = str(error)

    def _find(self, uuid: str) -> tuple[Any, Any]:
        """The handles of the whole card and of our part of it, which is None if it is not known."""
        nvml = self._nvml
        if not uuid.startswith("MIG-"):
            card = nvml.nvmlDeviceGetHandleByUUID(uuid)
            return card, card
        try:
            part = nvml.nvmlDeviceGetHandleByUUID(uuid)
        except nvml.NVMLError:
            # The first version of CUDA's call for a UUID gives a slice that of its card.
            return nvml.nvmlDeviceGetHandleByUUID(uuid.replace("MIG-", "GPU-", 1)), None
        return nvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(part), part

    def read(self, is_standing_by: bool = False) -> CardReading:
        """Return the card's state and who else is on it. What it does not report is None.

        Idle workers of ktui's are not counted. With `is_standing_by`, our own is one of them.
        """
        nvml, card = self._nvml, self._handle
        if card is None:
            return CardReading(error=self._failure)
        self._failure = None
        milliwatts = self._query(lambda: nvml.nvmlDeviceGetPowerUsage(card))
        bits = self._query(*self._throttle_queries())
        listed, workers = self._processes(), self._worker_pids
        others = others_computing(listed, workers) if listed else None
        if others:
            others = max(0, others - max(0, idle_workers(self._uuid) - is_standing_by))
        throttling = tuple(word for bit, word in _THROTTLE_BITS.items() if bit & (bits or 0))
        return CardReading(
            clock_mhz=self._query(lambda: nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_SM)),
            temperature_c=self._temperature_c(),
            power_w=_watts(milliwatts),
            throttling=None if bits is None else throttling,
            other_processes=others,
            error=self._failure,
            graphics_processes=others_drawing(listed, workers) if listed else None,
        )

    def draw(self) -> Draw:
        """The clock and the power now. It may be called while another thread is in `read`."""
        nvml, card = self._nvml, self._handle
        if card is None:
            return Draw(None, None, None, None)
        clock_mhz, _ = self._try(lambda: nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_SM))
        # The plain call gives a mean over one second on newer cards.
        power_mw, _ = self._try(self._instant_power_mw, lambda: nvml.nvmlDeviceGetPowerUsage(card))
        limit_mw, _ = self._try(lambda: nvml.nvmlDeviceGetEnforcedPowerLimit(card))
        bits, _ = self._try(*self._throttle_queries())
        capped = None if bits is None else bool(bits & _POWER_CAP_BIT)
        return Draw(clock_mhz, _watts(power_mw), _watts(limit_mw), capped)

    def load(self, index: int, uuid: str) -> Gpu:
        """Return how busy and how full the card is, as a row for the list of GPUs."""
        nvml, card = self._nvml, self._own_handle
        rates = self._query(lambda: nvml.nvmlDeviceGetUtilizationRates(card))
        memory = self._query(lambda: nvml.nvmlDeviceGetMemoryInfo(card))
        processes = self._query(lambda: nvml.nvmlDeviceGetComputeRunningProcesses(card))
        return Gpu(
            index,
            uuid,
            name=self._query(lambda: nvml.nvmlDeviceGetName(card)) or uuid,
            busy_percent=None if rates is None else rates.gpu,
            used_mb=None if memory is None else memory.used >> 20,
            total_mb=None if memory is None else memory.total >> 20,
            temperature_c=self._temperature_c(),
            processes=None if processes is None else len(processes),
        )

    def _processes(self) -> Processes | None:
        nvml, own = self._nvml, self._own_handle
        if own is None:
            return None
        compute = self._query(lambda: nvml.nvmlDeviceGetComputeRunningProcesses(own))
        if compute is None:
            return None
        clients, _ = self._try(lambda: nvml.nvmlDeviceGetMPSComputeRunningProcesses(own))
        graphics, _ = self._try(lambda: nvml.nvmlDeviceGetGraphicsRunningProcesses(own))
        return Processes(_pids(compute), _pids(clients), _pids(graphics))

    def _instant_power_mw(self) -> Any:
        (field,) = self._nvml.nvmlDeviceGetFieldValues(self._handle, [_INSTANT_POWER_FIELD])
        # The call succeeds even when the field does not.
        if field.nvmlReturn != self._nvml.NVML_SUCCESS:
            raise self._nvml.NVMLError(field.nvmlReturn)
        return field.value.uiVal

    def _throttle_queries(self) -> tuple[Callable[[], Any], ...]:
        nvml, card = self._nvml, self._handle
        return (
            lambda: nvml.nvmlDeviceGetCurrentClocksEventReasons(card),
            lambda: nvml.nvmlDeviceGetCurrentClocksThrottleReasons(card),
        )

    def _temperature_c(self) -> Any:
        nvml, card = self._nvml, self._handle
        return self._query(
            lambda: nvml.nvmlDeviceGetTemperatureV(card, nvml.NVML_TEMPERATURE_GPU),
            lambda: nvml.nvmlDeviceGetTemperature(card, nvml.NVML_TEMPERATURE_GPU),
        )

    def _query(self, *new_then_old: Callable[[], Any]) -> Any:
        """The first answer, or None. A failure is kept for the reading."""
        answer, failure = self._try(*new_then_old)
        self._failure = self._failure or failure
        return answer

    def _try(self, *new_then_old: Callable[[], Any]) -> tuple[Any, str | None]:
        """The first answer, or None and the failure. A field that is not offered is no failure."""
        failure = None
        for query in new_then_old:
            try:
                return query(), None
            except AttributeError:
                continue
            except self._errors as error:
                failure = None if type(error).__name__.endswith(_NOT_OFFERED) else str(error)
        return None, failure


def _pids(processes: Sequence[Any] | None) -> list[int]:
    return [process.pid for process in processes or ()]


def _watts(milliwatts: int | None) -> float | None:
    return None if milliwatts is None else round(milliwatts / 1000, 1)


def card_of(environment: Environment, worker_pids: Collection[int]) -> Card | None:
    """The card of a run, or None where NVML has nothing to say: on the CPU, and on ROCm."""
    if not environment.on_gpu or environment.rocm:
        return None
    return Card(environment.uuid, worker_pids)


def list_cards() -> list[Gpu]:
    """Every card that answers, whatever CUDA_VISIBLE_DEVICES says."""
    import pynvml

    errors = (pynvml.NVMLError, pynvml.NVMLLibraryMismatchError)
    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
    except errors as error:
        raise InputError(tr("No NVIDIA GPU can be listed: {cause}.", cause=error)) from error
    cards = []
    for index in range(count):
        with suppress(*errors):
            uuid = pynvml.nvmlDeviceGetUUID(pynvml.nvmlDeviceGetHandleByIndex(index))
            cards.append(Card(uuid, worker_pids=()).load(index, uuid))
    return cards


def find_slice(name: str) -> Gpu | None:
    """The MIG slice of this name, in either of its forms. It has the index of its card."""
    import pynvml

    try:
        pynvml.nvmlInit()
        part = pynvml.nvmlDeviceGetHandleByUUID(name)
        uuid = pynvml.nvmlDeviceGetUUID(part)
        index = pynvml.nvmlDeviceGetIndex(pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(part))
    except (pynvml.NVMLError, pynvml.NVMLLibraryMismatchError):
        return None
    return Card(uuid, worker_pids=()).load(index, uuid)


def worst_of(readings: Sequence[CardReading]) -> CardReading | None:
    """The lowest clock, the highest of the rest, and every reason for throttling."""
    if not readings:
        return None

    def known(name: str) -> list[Any]:
        return [value for each in readings if (value := getattr(each, name)) is not None]

    throttling = known("throttling")
    return CardReading(
        clock_mhz=min(known("clock_mhz"), default=None),
        temperature_c=max(known("temperature_c"), default=None),
        power_w=max(known("power_w"), default=None),
        throttling=tuple(sorted(set().union(*throttling))) if throttling else None,
        other_processes=max(known("other_processes"), default=None),
        error=next(iter(known("error")), None),
        graphics_processes=max(known("graphics_processes"), default=None),
    )
