"""Finding USB instruments through VISA, without a word on the network."""

from dataclasses import dataclass

import pyvisa
import usb.core
from pyvisa.constants import InterfaceType
from pyvisa_py.highlevel import PyVisaLibrary
from pyvisa_py.sessions import Session, UnavailableSession


@dataclass(frozen=True)
class UsbInstrument:
    resource: str
    serial: str


def visa_instruments(
    manager: pyvisa.ResourceManager, vendor: int, product: int
) -> list[UsbInstrument]:
    found = []
    for resource in _usb_resources(manager):
        _, vendor_text, product_text, serial, *_ = resource.split("::")
        # NI-VISA writes these in hexadecimal and pyvisa-py in decimal.
        if (int(vendor_text, 0), int(product_text, 0)) == (vendor, product):
            found.append(UsbInstrument(resource, "" if serial == "None" else serial))
    return found


def is_on_usb(vendor: int, product: int) -> bool | None:
    """Whether the device is plugged in, whatever VISA says. None without libusb."""
    try:
        return usb.core.find(idVendor=vendor, idProduct=product) is not None
    except (usb.core.NoBackendError, usb.core.USBError):
        return None


def _usb_resources(manager: pyvisa.ResourceManager) -> list[str]:
    if not isinstance(manager.visalib, PyVisaLibrary):
        return list(manager.list_resources("USB?*::INSTR"))
    # pyvisa-py searches every interface, the network too, before it applies a query.
    session = Session.get_session_class(InterfaceType.usb, "INSTR")
    return [] if issubclass(session, UnavailableSession) else session.list_resources()
