//! A room sensor with a thermostat, as registers.

use std::time::Instant;

use crate::pdu::{EXCEPTION, IDENTIFY, Table, pack, unpack};

const IDENTITY: [&str; 3] = ["Sylvite", "Simulated sensor", sylvite_common::VERSION];
const NO_FUNCTION: u8 = 1;
const NO_ADDRESS: u8 = 2;
const BAD_VALUE: u8 = 3;

pub struct Sensor {
    started: Instant,
    /// The first is the setpoint, in tenths of a degree. The others are spare.
    pub holding: [u16; 16],
    coils: [u16; 8],
}

impl Sensor {
    pub fn new() -> Self {
        let mut holding = [0; 16];
        holding[0] = 210;
        Self { started: Instant::now(), holding, coils: [0; 8] }
    }

    pub fn answer(&mut self, request: &[u8]) -> Vec<u8> {
        let function = request.first().copied().unwrap_or(0);
        match self.data(request) {
            Ok(data) => [vec![function], data].concat(),
            Err(code) => vec![function | EXCEPTION, code],
        }
    }

    fn data(&mut self, request: &[u8]) -> Result<Vec<u8>, u8> {
        if let [IDENTIFY, 14, category, _] = *request {
            let object = |(id, text): (u8, &str)| [&[id, text.len() as u8], text.as_bytes()].concat();
            return Ok([14, category, 1, 0, 0, 3].into_iter().chain((0..).zip(IDENTITY).flat_map(object)).collect());
        }
        let (&[function, a, b, c, d], rest) = request.split_first_chunk().ok_or(NO_FUNCTION)?;
        let (address, number) = (usize::from(u16::from_be_bytes([a, b])), u16::from_be_bytes([c, d]));
        let (data, inputs) = (rest.get(1..).unwrap_or_default(), self.inputs());
        let read = |table, all: &[u16]| {
            let data = pack(table, all.get(address..address + usize::from(number)).ok_or(NO_ADDRESS)?);
            if data.is_empty() { Err(BAD_VALUE) } else { Ok([vec![data.len() as u8], data].concat()) }
        };
        let (all, values): (&mut [u16], _) = match function {
            1 => return read(Table::Coil, &self.coils),
            2 => return read(Table::Discrete, &[(inputs[0] < self.holding[0]).into()]),
            3 => return read(Table::Holding, &self.holding),
            4 => return read(Table::Input, &inputs),
            5 => (&mut self.coils, vec![(number != 0).into()]),
            6 => (&mut self.holding, vec![number]),
            15 => (&mut self.coils, unpack(Table::Coil, data, number)),
            16 => (&mut self.holding, unpack(Table::Holding, data, number)),
            _ => return Err(NO_FUNCTION),
        };
        all.get_mut(address..address + values.len()).ok_or(NO_ADDRESS)?.copy_from_slice(&values);
        Ok(vec![a, b, c, d])
    }

    /// The readings drift, so that two in a row are seen to be fresh.
    fn inputs(&self) -> Vec<u16> {
        let seconds = self.started.elapsed().as_secs() as u32;
        let drift = (seconds % 10).abs_diff(5) as u16;
        let readings = vec![200 + drift, 455 - drift, (seconds >> 16) as u16, seconds as u16];
        [readings, unpack(Table::Input, b"SIM-0001", 4)].concat()
    }
}
