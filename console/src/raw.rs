//! `serial.*`: raw access, for both kinds of driver.

use std::any::Any;
use std::time::Duration;

use sylvite_common::function::Function;
use sylvite_common::{Map, Value, functions, map};
use sylvite_device::{Connection, Device, DeviceError, Pattern, Result};
use sylvite_macros::function;

use crate::line::Line;
use crate::shell::Console;
use crate::wire::Wire;

pub const FUNCTIONS: &[Function] = functions![send, send_bytes, unsolicited];

const MAX_BYTES: usize = 64 << 10;

enum Either<'c> {
    Console(&'c mut Console),
    Line(&'c mut Line),
}

fn either(connection: &mut dyn Connection) -> Result<Either<'_>> {
    if (connection as &dyn Any).is::<Line>() {
        return connection.as_own("a line protocol").map(Either::Line);
    }
    connection.as_own("a console's or a line protocol").map(Either::Console)
}

pub async fn lend_wire(connection: &mut dyn Connection) -> Result<&mut Wire> {
    match either(connection)? {
        Either::Console(console) => console.lend_wire().await,
        Either::Line(device) => device.lend_wire().await,
    }
}

/// Sends one line and returns the reply, even if that is an error message.
#[function("serial.send", example = "salt modem1 serial.send AT+CSQ")]
async fn send(
    device: &Device,
    line: String,
    /// For a line protocol: a regular expression for the reply's last line, in place of the profile's.
    expect: Option<String>,
    /// For a console: the line to type, by a piece of the question that it answers.
    answers: Option<Map>,
) -> Result<Value> {
    let expect = expect.as_deref().map(Pattern::new).transpose().map_err(DeviceError::invalid)?;
    let answers: Vec<_> = answers.iter().flatten().map(|(when, line)| (when.py_str(), typed(line))).collect();
    let reply = device.call(move |connection| {
        Box::pin(async move {
            match either(connection)? {
                Either::Console(_) if expect.is_some() => {
                    Err(DeviceError::invalid("a console's reply ends at its prompt, so `expect` is not for it"))
                }
                Either::Line(_) if !answers.is_empty() => Err(DeviceError::invalid("`answers` is only for a console")),
                Either::Console(console) => console.send(&line, &answers).await,
                Either::Line(device) => device.send(&line, expect.as_ref()).await,
            }
        })
    });
    Ok(device.marked(reply.await?))
}

/// YAML has made a flag of `yes` and `no`, and null of nothing.
fn typed(answer: &Value) -> String {
    match answer.exposed() {
        Value::Bool(flag) => if flag { "yes" } else { "no" }.into(),
        Value::Null => String::new(),
        other => other.py_str(),
    }
}

/// Sends bytes as they are, and returns as `hex` and `text` all that arrives within `wait` seconds.
#[function("serial.send_bytes", example = "salt board1 serial.send_bytes '02 41 03' wait=0.5")]
async fn send_bytes(
    device: &Device,
    /// Pairs of hexadecimal digits, with spaces between them. Without any, it only listens.
    #[default("")]
    hex: String,
    #[default(1.0)] wait: f64,
) -> Result<Map> {
    let byte = |pair: &str| u8::from_str_radix(pair.trim_start_matches("0x"), 16).ok();
    // YAML reads a lone `0x10` as 16, which must not go out as 0x16.
    let is_ambiguous = !hex.is_empty() && hex.bytes().all(|it| it.is_ascii_digit());
    let bytes = hex.split([' ', ',']).filter(|it| !it.is_empty()).map(byte).collect::<Option<Vec<u8>>>();
    let wrong = || DeviceError::invalid("`hex` is bytes such as `02 41 03`; write a lone one with a comma, as `10,`");
    let bytes = bytes.filter(|_| !is_ambiguous).ok_or_else(wrong)?;
    let wait = Duration::try_from_secs_f64(wait).ok().filter(|it| it.as_secs() < 3600);
    let wait = wait.ok_or_else(|| DeviceError::invalid("`wait` is a number of seconds, less than the timeout"))?;
    let received = device.call(move |connection| {
        Box::pin(async move {
            let wire = lend_wire(connection).await?;
            wire.write(&bytes).await?;
            listen(wire, wait).await
        })
    });
    let received = received.await?;
    let text = String::from_utf8_lossy(&received).into_owned();
    let hex = received.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ");
    let hex = if device.scrub(&text) == text { hex.into() } else { Value::secret(hex) };
    Ok(map! { "hex" => hex, "text" => device.marked(text) })
}

/// Returns the last 100 lines that the device sent unasked, such as log messages, and forgets them.
#[function("serial.unsolicited", example = "salt modem1 serial.unsolicited")]
async fn unsolicited(device: &Device) -> Result<Vec<String>> {
    let lines = device.call(|connection| {
        Box::pin(async move {
            // Whatever was sent before the answer to this has then been read.
            connection.ping().await?;
            Ok(match either(connection)? {
                Either::Console(console) => console.unsolicited.take(),
                Either::Line(device) => device.unsolicited.take(),
            })
        })
    });
    Ok(lines.await?.iter().map(|line| device.scrub(line)).collect())
}

async fn listen(wire: &mut Wire, wait: Duration) -> Result<Vec<u8>> {
    let (mut received, until) = (Vec::new(), tokio::time::Instant::now() + wait);
    while let Some(bytes) = wire.read_before(until).await? {
        received.extend(bytes);
        if received.len() > MAX_BYTES {
            return Err(DeviceError::broken(format!("the device sent more than {} KiB", MAX_BYTES >> 10)));
        }
    }
    Ok(received)
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit_async;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_reply_in_bytes() {
        at_limit_async(64 << 10, "more than 64 KiB", async |n| {
            let (mut wire, _far) = crate::wire::limits::after(&vec![0; n]).await;
            listen(&mut wire, Duration::from_secs(1)).await
        })
        .await;
    }
}
