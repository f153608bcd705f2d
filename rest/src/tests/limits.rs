//! The limits on a device's answers, at their figures and one beyond.

use sylvite_common::testing::{at_limit, at_limit_async};

use super::server::{Server, response};

#[tokio::test]
async fn redirects_and_depth() {
    let server = Server::new(|request, _| match request.target[1..].parse::<usize>() {
        Ok(left @ 1..) => response(302, &[&format!("Location: /{}", left - 1)], ""),
        _ => response(200, &[], "{}"),
    })
    .await;
    let device = server.device("extends: json", "");
    at_limit_async(5, "redirected more than 5 times", async |n| {
        let answer = device.call("rest.get", &[&format!("/{n}")]).await;
        answer.get("status").map(drop).ok_or(answer.py_str())
    })
    .await;
    at_limit(80, "more than 80 deep", |n| crate::json::parse(("[".repeat(n) + "1" + &"]".repeat(n)).as_bytes()));
}
