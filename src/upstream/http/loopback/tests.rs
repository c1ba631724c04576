use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::*;
use crate::http_client::read_body;

type Server = BufReader<TcpStream>;

const WHOLE: &str = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";

async fn pair() -> (LoopbackClient, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp?a=b", listener.local_addr().unwrap()).parse().unwrap();
    let (headers, proxy) = (HeaderMap::new(), Proxy::Direct);
    let address = Address { url, headers, authorities: None, proxy, uses_tls: false };
    (LoopbackClient::new(&address).unwrap(), listener)
}

async fn ask(client: &LoopbackClient) -> Result<Response<Body>, Fault> {
    client.send(Method::GET, HeaderMap::new(), Body::default()).await
}

async fn answer(mut server: Server, response: &str) -> Server {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        assert!(server.read_line(&mut head).await.unwrap() > 0, "the client has closed");
    }
    assert!(head.starts_with("GET /mcp?a=b HTTP/1.1\r\n"), "{head}");
    server.write_all(response.as_bytes()).await.unwrap();
    server
}

async fn answer_on_a_new_connection(listener: &TcpListener, response: &str) -> Server {
    answer(BufReader::new(listener.accept().await.unwrap().0), response).await
}

async fn is_ok(asked: Result<Response<Body>, Fault>) -> bool {
    let Ok(response) = asked else { return false };
    read_body(response.into_body(), 2).await.is_ok_and(|body| body == b"ok")
}

#[tokio::test]
async fn a_connection_is_used_again_after_any_whole_response_and_closed_after_part_of_one() {
    let (client, listener) = pair().await;
    let empty = "HTTP/1.1 202 Accepted\r\ncontent-length: 0\r\n\r\n";
    let (asked, mut server) =
        tokio::join!(ask(&client), answer_on_a_new_connection(&listener, empty));
    drop(asked);
    let chunked =
        "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1\r\no\r\n1\r\nk\r\n0\r\n\r\n";
    for response in [WHOLE, chunked] {
        let asked;
        (asked, server) = tokio::join!(ask(&client), answer(server, response));
        assert!(is_ok(asked).await);
    }
    let (asked, mut server) =
        tokio::join!(ask(&client), answer(server, WHOLE.trim_end_matches('k')));
    drop(asked);
    assert!(client.idle.lock().is_empty());
    assert_eq!(server.read_line(&mut String::new()).await.unwrap_or(0), 0);
}

#[tokio::test]
async fn a_request_takes_a_new_connection_only_if_the_old_one_closed_before_it_left() {
    let (client, listener) = pair().await;
    let (asked, mut server) =
        tokio::join!(ask(&client), answer_on_a_new_connection(&listener, WHOLE));
    assert!(is_ok(asked).await);
    server.shutdown().await.unwrap();
    // The runtime learns of the close when it next polls its sockets.
    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    let (asked, server) = tokio::join!(ask(&client), answer_on_a_new_connection(&listener, WHOLE));
    assert!(is_ok(asked).await);

    drop(listener);
    let (asked, ()) = tokio::join!(ask(&client), answer(server, "").map(drop));
    assert!(matches!(asked, Err(Fault::Broken(_))));
    assert!(matches!(ask(&client).await, Err(Fault::Unreachable(_))));
}

#[tokio::test]
async fn a_server_that_answers_first_still_gets_the_whole_request() {
    const BYTES: u64 = 32 << 20;
    let (client, listener) = pair().await;
    let sent = client.send(Method::GET, HeaderMap::new(), vec![0; BYTES as usize].into());
    let (asked, server) = tokio::join!(sent, answer_on_a_new_connection(&listener, WHOLE));
    assert!(is_ok(asked).await);
    let read = tokio::io::copy(&mut server.take(BYTES), &mut tokio::io::sink()).await;
    assert_eq!(read.unwrap(), BYTES);
}
