//! `/keys`.

use std::io;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use sylvite_common::{Value, map};

use super::commands::call;
use crate::caller::Caller;
use crate::exchange::Exchange;
use crate::lowstate::Lowstate;
use crate::problem::{Problem, Result};

pub const TAR: &str = "application/x-tar";

pub async fn list(exchange: Exchange, caller: Caller) -> Result<Response> {
    let lowstate = match &exchange.param {
        Some(mid) => map! { "client" => "wheel", "fun" => "key.finger", "match" => mid },
        None => map! { "client" => "wheel", "fun" => "key.list_all" },
    };
    let keys = call(&exchange, &caller, lowstate).await?;
    Ok(exchange.answer(map! { "return" => keys }))
}

pub async fn make(mut exchange: Exchange) -> Result<Response> {
    let mut lowstate = Lowstate::first(exchange.data().await?)?;
    let proof = lowstate.take_proof().map_or_else(|| exchange.proof(), Ok)?;
    let caller = Caller::new(&exchange.visit, proof).await?;
    let id: String =
        lowstate.take("mid")?.or(lowstate.take("id_")?).ok_or_else(|| Problem::bad("there is no `mid`"))?;
    lowstate.0.extend(map! { "client" => "wheel", "fun" => "key.gen_accept", "id_" => &id });
    let pair = call(&exchange, &caller, lowstate.0).await?;
    let [Some(public), Some(private)] = ["pub", "priv"].map(|name| pair.get(name).and_then(Value::as_str)) else {
        return Err(Problem::new(StatusCode::CONFLICT, format!("{id} has an accepted key; `force` replaces it")));
    };
    let archive = archive([("minion.pub", 0o644, public), ("minion.pem", 0o600, private)])
        .map_err(|why| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, format!("cannot pack the keys: {why}")))?;
    let name = id.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.@".contains(c), "_");
    let disposition = format!("attachment; filename=\"saltkeys-{name}.tar\"");
    Ok(([(header::CONTENT_TYPE, TAR), (header::CONTENT_DISPOSITION, &disposition)], archive).into_response())
}

fn archive(files: [(&str, u32, &str); 2]) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, mode, text) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(text.len() as u64);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
        archive.append_data(&mut header, name, text.as_bytes())?;
    }
    archive.into_inner()
}
