"""Units 1 and 2 on a serial port, on Modbus TCP and on RTU over TCP. Each of the three has its own copies."""

import asyncio
import pathlib
import sys

from pymodbus import FramerType, ModbusDeviceIdentification
from pymodbus.client import ModbusTcpClient as Client
from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice


def registers(unit):
    """Ten that hold unit * 100 + their address, then values that pymodbus itself has laid out."""
    types = Client.DATATYPE
    values = [unit * 100 + address for address in range(10)]
    for value, kind, order in [
        (-12.5, types.FLOAT32, "big"),
        (230.1, types.FLOAT32, "little"),
        (-70000, types.INT32, "big"),
        (2**63 + 5, types.UINT64, "little"),
        (f"SN-0000{unit}", types.STRING, "big"),
    ]:
        values += Client.convert_to_registers(value, kind, word_order=order)
    return values


def units():
    def tables(unit):
        bits = [[SimData(0, values=[n == unit for n in range(32)], datatype=DataType.BITS)] for _ in range(2)]
        words = [[SimData(0, values=registers(unit), datatype=DataType.REGISTERS)] for _ in range(2)]
        return (*bits, *words)

    return [SimDevice(unit, simdata=tables(unit)) for unit in (1, 2)]


async def main(device, tcp_port, rtu_port):
    names = {"VendorName": "Pymodbus", "ProductCode": "PM", "MajorMinorRevision": "3", "ModelName": "Peer"}
    identity = ModbusDeviceIdentification(info_name=names)
    servers = [
        ModbusSerialServer(units(), port=device, baudrate=19200, identity=identity, ignore_missing_devices=True),
        ModbusTcpServer(units(), address=("127.0.0.1", int(tcp_port)), identity=identity),
        ModbusTcpServer(units(), address=("127.0.0.1", int(rtu_port)), identity=identity, framer=FramerType.RTU),
    ]
    for server in servers:
        await server.serve_forever(background=True)
    pathlib.Path("ready").touch()
    await asyncio.Event().wait()


asyncio.run(main(*sys.argv[1:]))
