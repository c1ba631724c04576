//! `call`: one governed call, through a proxy that lives only for that call.

use serde_json::json;

use super::options::Request;
use super::output::Output;
use super::{Answer, Context};
use crate::app::{self, App};
use crate::gateway;
use crate::model::{Call, Harness, Kind, ResultJson};
use crate::operations::calls;
use crate::wire::Client;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    request: Request,
    /// The run's id, as a harness would send it
    #[arg(long)]
    run_id: Option<String>,
    /// The step's id, as a harness would send it
    #[arg(long)]
    step_id: Option<String>,
}

pub async fn run(Args { request, run_id, step_id }: Args, context: &Context) -> Answer {
    let (output, arguments) = (context.output, request.arguments()?);
    let (store, operator, snapshot) = context.sign_in_with(context.snapshot()).await?;
    let (credential, caller) = request.who.assume(&snapshot, Some(&operator))?;
    calls::authorize(&store, &operator, &caller, &request.tool).await?;

    let app = App::start(snapshot, store, "call").await?;
    let harness = Harness { run_id, step_id, ..Harness::default() };
    let call =
        Call { credential, kind: Kind::Tool, name: request.tool.clone(), arguments, harness };
    let answer =
        app.gateway.call(call, Client { cancel: app::on_signal()?, ..Client::silent() }).await;
    app.stop().await;

    let result = match answer {
        gateway::Answer::Result(result) => result,
        gateway::Answer::Failed(failure) => failure.to_tool_result().into(),
        gateway::Answer::Unknown | gateway::Answer::Ask { .. } => {
            let message = format!("Unknown tool: {}", request.tool);
            let code = rmcp::model::ErrorCode::INVALID_PARAMS;
            let document = json!({ "error": { "code": code, "message": message } });
            return output.done(&document, message).map(|_| false);
        }
    };
    output.either(&result, || show(&result, output))?;
    Ok(!result.is_error())
}

fn show(ResultJson { tree, structured, .. }: &ResultJson, output: Output) -> std::io::Result<()> {
    if let Some(error) = tree["_meta"].get("toolbound/error") {
        return output.document(error);
    } else if let Some(json) = structured {
        return output.document(json);
    } else if let Some(structured) = tree.get("structuredContent") {
        return output.document(structured);
    }
    tree["content"].as_array().into_iter().flatten().try_for_each(|block| {
        match block["text"].as_str() {
            Some(text) => output.block(0, text),
            None => output.document(block),
        }
    })
}
