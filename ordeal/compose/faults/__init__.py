"""Each fault: how it is put in, seen to have landed, and taken out."""

from .disk_full import DiskFull
from .fault import Fault, Landing, ServiceFault, Target
from .kill import Kill
from .link_drop_reply import LinkDropReply
from .link_error import LinkError
from .link_hang import LinkHang
from .link_reset import LinkReset
from .link_slow import LinkSlow
from .partition import Partition
from .pause import Pause
from .readdress import Readdress
from .response import CorruptResponse, DelayResponse
from .stop import Restart, Stop

__all__ = ["FAULTS", "Fault", "Landing", "ServiceFault", "Target"]

# In the order that a plan first tries them: the quick and the likely before the slow.
FAULTS: dict[str, type[Fault]] = {
    "kill": Kill,
    "restart": Restart,
    "stop": Stop,
    "readdress": Readdress,
    "disk_full": DiskFull,
    "link_reset": LinkReset,
    "link_drop_reply": LinkDropReply,
    "link_error": LinkError,
    "pause": Pause,
    "link_hang": LinkHang,
    "partition": Partition,
    "link_slow": LinkSlow,
    "corrupt_response": CorruptResponse,
    "delay_response": DelayResponse,
}
