//! `mcp`: the authoring path as tools for an agent.
//!
//! Each tool runs this program's own command. So the two never differ, and a run that the agent
//! walks away from still tears its instance down.

use std::collections::BTreeMap;
use std::process::{Output, Stdio};

use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::AsyncWriteExt;

use crate::exit::{self, Code};

/// A tool's text for the agent, of a success or of a failure.
type Answer = Result<String, String>;

#[derive(Clone)]
struct Tools;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Spec {
    /// The path or the URL of a Swagger 2.0 or OpenAPI 3 document, JSON or YAML.
    spec: String,
    /// Only operations with all these words in their method, path, id, summary or tags.
    search: Option<String>,
    /// Only operations with this tag.
    tag: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Digest {
    /// The path or the URL of a Swagger 2.0 or OpenAPI 3 document, JSON or YAML.
    spec: String,
    /// Only operations with all these words in their method, path, id, summary or tags.
    search: Option<String>,
    /// Only operations with this tag.
    tag: Option<String>,
    /// From 1. A page has 100 operations, or 10 with `details`.
    page: Option<u32>,
    /// Also give each operation's parameters, body, responses, examples and schemas.
    #[serde(default)]
    details: bool,
    /// Give only what this `$ref` stands for, such as one from `schemasLeftOut`.
    schema: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Check {
    /// The contract's text.
    yaml: String,
    /// The scenario that it will be run with, if it uses that scenario's variables.
    scenario: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Save {
    /// The contract's text.
    yaml: String,
    /// Replace a saved contract of the same name.
    #[serde(default)]
    overwrite: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Execute {
    /// The path of a contract, or of a folder of them. Give this or `yaml`.
    file: Option<String>,
    /// A contract's text.
    yaml: Option<String>,
    /// Where requests go, in place of the contract's `baseUrl`.
    base_url: Option<String>,
    /// A Setpiece scenario to bring up first, log in with, and tear down afterwards.
    scenario: Option<String>,
    app: Option<String>,
    /// The path or the URL of an OpenAPI document to check each answer against.
    openapi: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Intent {
    /// What you want to do, in free words.
    #[serde(default)]
    intent: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Id {
    id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Instantiate {
    /// Such as CONTRACT_ANCHOR.
    id: String,
    /// Values for the playbook's parameters.
    #[serde(default)]
    parameters: BTreeMap<String, String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OfApp {
    /// By default, the only app.
    app: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Up {
    scenario: String,
    app: Option<String>,
    deployment: Option<String>,
    /// When it is torn down unasked. By default, 1h.
    ttl: Option<String>,
}

/// `--name=value`, so that a value can never be read as another flag.
fn flags<const N: usize>(flags: [(&str, Option<String>); N]) -> Vec<String> {
    flags
        .into_iter()
        .filter_map(|(name, value)| Some(format!("--{name}={}", value?)))
        .collect()
}

/// Runs `setpiece` with these arguments, and gives what it printed.
async fn command(
    words: &str,
    flags: Vec<String>,
    operand: Option<String>,
    input: Option<String>,
) -> Answer {
    let mut arguments: Vec<_> = words.split(' ').map(String::from).collect();
    arguments.extend(flags);
    if let Some(operand) = operand {
        arguments.push("--".into());
        arguments.push(operand);
    }
    let output = run_self(&arguments, input)
        .await
        .map_err(|error| format!("cannot run setpiece: {error}"))?;
    let printed = if output.stdout.is_empty() {
        &output.stderr
    } else {
        &output.stdout
    };
    let text = String::from_utf8_lossy(printed).into_owned();
    if output.status.success() {
        Ok(text)
    } else {
        Err(text)
    }
}

async fn run_self(arguments: &[String], input: Option<String>) -> std::io::Result<Output> {
    let mut child = tokio::process::Command::new(std::env::current_exe()?)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let stdin = child.stdin.take();
    let feed = async move {
        if let (Some(mut stdin), Some(input)) = (stdin, input) {
            // If it stops reading, its own error says why.
            _ = stdin.write_all(input.as_bytes()).await;
        }
    };
    let ((), output) = tokio::join!(feed, child.wait_with_output());
    output
}

#[tool_router]
impl Tools {
    /// Get an index of an OpenAPI document's operations and tags, a page at a time. Narrow it with `search` or `tag`, and then ask for `details`.
    #[tool(annotations(read_only_hint = true))]
    async fn parse_swagger(&self, Parameters(digest): Parameters<Digest>) -> Answer {
        let mut flags = flags([
            ("search", digest.search),
            ("tag", digest.tag),
            ("page", digest.page.map(|page| page.to_string())),
            ("schema", digest.schema),
        ]);
        if digest.details {
            flags.push("--details".into());
        }
        command("contract digest --json", flags, Some(digest.spec), None).await
    }

    /// Get a contract's skeleton as YAML: one step for each operation, skipped where the document has no example. Ordering and chaining the steps is up to you.
    #[tool(annotations(read_only_hint = true))]
    async fn create_scenario_from_swagger(
        &self,
        Parameters(Spec { spec, search, tag }): Parameters<Spec>,
    ) -> Answer {
        command(
            "contract scaffold",
            flags([("search", search), ("tag", tag)]),
            Some(spec),
            None,
        )
        .await
    }

    /// Find every problem in a contract, each with its line. Sends nothing.
    #[tool(annotations(read_only_hint = true))]
    async fn validate_scenario_yaml(
        &self,
        Parameters(Check { yaml, scenario }): Parameters<Check>,
    ) -> Answer {
        command(
            "contract check --json",
            flags([("scenario", scenario)]),
            Some("-".into()),
            Some(yaml),
        )
        .await
    }

    /// Check a contract and save it into the repository's contracts folder. Gives its path.
    #[tool]
    async fn create_scenario_from_yaml(
        &self,
        Parameters(Save { yaml, overwrite }): Parameters<Save>,
    ) -> Answer {
        command(
            "contract save --json",
            if overwrite {
                vec!["--force".into()]
            } else {
                Vec::new()
            },
            Some("-".into()),
            Some(yaml),
        )
        .await
    }

    /// Run a contract, and get each step's outcome as JSON. A failure has its line, what was expected and what came.
    #[tool]
    async fn execute_scenario(
        &self,
        Parameters(Execute {
            file,
            yaml,
            base_url,
            scenario,
            app,
            openapi,
        }): Parameters<Execute>,
    ) -> Answer {
        if file.is_some() == yaml.is_some() {
            return Err("give `file` or `yaml`, and not both".into());
        }
        command(
            "contract run --json",
            flags([
                ("base-url", base_url),
                ("scenario", scenario),
                ("app", app),
                ("openapi", openapi),
            ]),
            file.or(Some("-".into())),
            yaml,
        )
        .await
    }

    /// Find guided templates by what you want to do. The best match comes first.
    #[tool(annotations(read_only_hint = true))]
    async fn find_playbooks(&self, Parameters(Intent { intent }): Parameters<Intent>) -> Answer {
        command(
            "contract playbook --json",
            flags([("intent", Some(intent))]),
            None,
            None,
        )
        .await
    }

    /// Get a playbook: its steps, its parameters with their defaults, and its artifactTemplate.
    #[tool(annotations(read_only_hint = true))]
    async fn get_playbook(&self, Parameters(Id { id }): Parameters<Id>) -> Answer {
        command("contract playbook --json", Vec::new(), Some(id), None).await
    }

    /// Get a playbook with your values filled in. Its artifactTemplate is then a contract to adapt.
    #[tool(annotations(read_only_hint = true))]
    async fn instantiate_playbook(
        &self,
        Parameters(Instantiate { id, parameters }): Parameters<Instantiate>,
    ) -> Answer {
        command(
            "contract playbook --json",
            parameters
                .iter()
                .map(|(name, value)| format!("--set={name}={value}"))
                .collect(),
            Some(id),
            None,
        )
        .await
    }

    /// Get the JSON Schema of a contract, with every key explained.
    #[tool(annotations(read_only_hint = true))]
    async fn get_contract_schema(&self) -> Answer {
        command("contract schema", Vec::new(), None, None).await
    }

    /// List an app's scenarios: the named states of its data that can be brought up.
    #[tool(annotations(read_only_hint = true))]
    async fn list_scenarios(&self, Parameters(OfApp { app }): Parameters<OfApp>) -> Answer {
        command("scenarios --json", flags([("app", app)]), None, None).await
    }

    /// Create a scenario's data, and get the instance with its login. Call scenario_down when you are done.
    #[tool]
    async fn scenario_up(
        &self,
        Parameters(Up {
            scenario,
            app,
            deployment,
            ttl,
        }): Parameters<Up>,
    ) -> Answer {
        command(
            "up --json",
            flags([
                ("app", app),
                ("deployment", deployment),
                ("ttl", ttl.or(Some("1h".into()))),
            ]),
            Some(scenario),
            None,
        )
        .await
    }

    /// Tear an instance down, by its id.
    #[tool]
    async fn scenario_down(&self, Parameters(Id { id }): Parameters<Id>) -> Answer {
        command("down --json", Vec::new(), Some(id), None).await
    }
}

#[tool_handler(
    name = "setpiece",
    instructions = "Write and run API contracts on fresh test data. Start with find_playbooks. In the names of the authoring tools, a scenario is a contract."
)]
impl ServerHandler for Tools {}

pub async fn serve() -> anyhow::Result<Code> {
    Tools
        .serve(rmcp::transport::stdio())
        .await?
        .waiting()
        .await?;
    Ok(exit::DONE)
}
