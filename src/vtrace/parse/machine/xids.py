"""What the driver's Xid codes mean, after NVIDIA's Xid catalogue."""

from typing import NamedTuple


class Xid(NamedTuple):
    # Signatures claim the finding `xid-<family>`.
    family: str
    meaning: str


XIDS = {
    8: Xid("application", "the GPU stopped processing, as when a kernel never ends"),
    11: Xid("application", "an invalid stream of commands"),
    13: Xid("application", "an exception in a kernel, such as an address out of range"),
    25: Xid("application", "an invalid stream of commands"),
    31: Xid("application", "a page fault: a kernel used an address that is not mapped"),
    32: Xid("driver", "a corrupted stream of commands, often from a poor PCIe link"),
    38: Xid("driver", "an error in the driver's firmware"),
    43: Xid("application", "a program faulted, and the GPU stopped its work"),
    44: Xid("driver", "a fault during a context switch"),
    45: Xid("notice", "clean-up after an earlier error or a killed process"),
    46: Xid("driver", "the GPU stopped processing after a time-out"),
    48: Xid("memory", "a double-bit ECC error"),
    54: Xid("hardware", "the card's auxiliary power is not connected"),
    61: Xid("driver", "a breakpoint in the GPU's microcontroller"),
    62: Xid("driver", "the GPU's microcontroller halted"),
    63: Xid("memory-wear", "a bad memory row or page is marked for retirement"),
    64: Xid("memory", "a bad memory row or page could not be retired"),
    69: Xid("application", "an illegal command to the graphics engine"),
    74: Xid("hardware", "an NVLink error"),
    79: Xid("bus", "the GPU has fallen off the bus"),
    92: Xid("memory-wear", "a high rate of corrected ECC errors"),
    94: Xid("memory", "an uncorrectable memory error, contained to one program"),
    95: Xid("memory", "an uncorrectable memory error that reached every program on the GPU"),
    109: Xid("driver", "a context switch timed out"),
    110: Xid("hardware", "a security fault in the hardware"),
    119: Xid("driver", "the GPU's system processor (GSP) did not answer in time"),
    120: Xid("driver", "an error in the GPU's system processor (GSP)"),
    121: Xid("notice", "corrected errors on the link between GPU and CPU"),
    136: Xid("hardware", "an NVLink failed to train"),
    137: Xid("application", "an illegal access to a peer's memory over NVLink"),
    140: Xid("memory", "an ECC error from which the driver could not recover"),
    143: Xid("hardware", "the GPU failed to initialize"),
    **dict.fromkeys(range(144, 151), Xid("hardware", "an NVLink error")),
    154: Xid("notice", "the driver asks for a recovery action, after another Xid"),
    171: Xid("memory", "an uncorrectable error in the GPU's DRAM"),
    172: Xid("memory", "an uncorrectable error in the GPU's SRAM"),
}
