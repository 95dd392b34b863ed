//! A command and two workflows to paste. Names are quoted for the place where they stand.

use setpiece_common::text::shell_quoted;
use setpiece_core::json;
use setpiece_core::vault::Secret;

pub struct Snippets {
    pub server: String,
    /// Known only just after it was made.
    pub token: Option<Secret>,
    pub app: String,
    pub deployment: String,
    pub scenario: String,
}

impl Snippets {
    pub fn shell(&self) -> String {
        let mut lines = vec![format!(
            "export SETPIECE_URL={}",
            shell_quoted(&self.server)
        )];
        if let Some(token) = &self.token {
            lines.push(format!("export SETPIECE_TOKEN={}", token.expose()));
        }
        let scenario = shell_quoted(&self.scenario);
        lines.push(format!(
            "{} -- printenv SETPIECE_INSTANCE_ID",
            self.run(&scenario)
        ));
        lines.join("\n")
    }

    pub fn github(&self) -> String {
        // GitHub evaluates `${{` wherever it stands, but not in the result of an expression.
        let text = |value: &str| json::text(&value.replace("${{", "${{ '${{' }}"));
        include_str!("../../assets/github.yml")
            .replace("RUN_COMMAND", &self.run("\"$SCENARIO\""))
            .replace("SERVER_ADDRESS", &text(&self.server))
            .replace("SCENARIO_NAME", &text(&self.scenario))
    }

    pub fn gitlab(&self) -> String {
        // GitLab expands `$NAME` in a variable's value, and reads `$$` as a plain `$`.
        let text = |value: &str| json::text(&value.replace('$', "$$"));
        include_str!("../../assets/gitlab-ci.yml")
            .replace("RUN_COMMAND", &self.run("\"$SCENARIO\""))
            .replace("SERVER_ADDRESS", &text(&self.server))
            .replace("SCENARIO_NAME", &text(&self.scenario))
    }

    /// The names of apps and deployments hold nothing that a shell gives a meaning to.
    fn run(&self, scenario: &str) -> String {
        format!(
            "setpiece run {scenario} --app {} --deployment {}",
            self.app, self.deployment
        )
    }
}
