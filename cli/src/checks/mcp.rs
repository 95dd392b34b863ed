//! `mcp`: the authoring path as tools for an agent.
//!
//! Each tool runs this program's own command. So the two never differ, and a run that the agent
//! walks away from still tears its instance down.

mod parameters;
mod subcommand;

use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};

use self::parameters::{
    Check, Crawl, Digest, Execute, Id, Instantiate, Intent, OfApp, Save, Spec, Up,
};
use self::subcommand::{Answer, command, flags};
use crate::exit::{self, Code};

#[derive(Clone)]
struct Tools;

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

    /// List an app's pages in a browser, after their scripts have run: links, forms, fields and buttons, each with a Playwright selector that is unique on its page, and the API calls that each page made. It submits and presses nothing.
    #[tool]
    async fn crawl_site(&self, Parameters(crawl): Parameters<Crawl>) -> Answer {
        let mut flags = flags([
            ("max-pages", Some(crawl.max_pages.unwrap_or(5).to_string())),
            ("time-limit", crawl.time_limit),
            ("scenario", crawl.scenario),
            ("app", crawl.app),
        ]);
        for text in crawl.skip {
            flags.push(format!("--skip={text}"));
        }
        for origin in crawl.allow_origins {
            flags.push(format!("--allow-origin={origin}"));
        }
        command("contract crawl --json", flags, Some(crawl.url), None).await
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
