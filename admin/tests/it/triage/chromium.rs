//! Drives headless Chromium with a real mouse and keyboard, over the DevTools protocol on a pair of pipes.

use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use paidonce_sandbox::wait::{self, PATIENCE};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

const FLAGS: [&str; 9] = [
    "--headless",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

/// Dropping it ends the browser.
pub struct Chromium {
    process: Child,
    commands: ChildStdin,
    messages: BufReader<ChildStdout>,
    last_id: u64,
    tab: Option<Value>,
    /// What pages have logged as errors or thrown, breaches of the content policy among them.
    pub complaints: Vec<Value>,
    _profile: tempfile::TempDir,
}

impl Chromium {
    /// Runs `$CHROMIUM`, or else `chromium`.
    pub async fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        // It reads commands on descriptor 3 and answers on 4.
        command.args(["-c", r#"exec "${CHROMIUM:-chromium}" "$@" 3<&0 4>&1 </dev/null >/dev/null"#, "sh"]).args(FLAGS);
        // It refuses to start as root with its sandbox on.
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        command.arg(format!("--user-data-dir={}", profile.path().display())).arg("--no-proxy-server");
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let (commands, messages) = (process.stdin.take().unwrap(), BufReader::new(process.stdout.take().unwrap()));
        let mut browser =
            Self { process, commands, messages, last_id: 0, tab: None, complaints: Vec::new(), _profile: profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"})).await;
        let attached =
            browser.call("Target.attachToTarget", json!({"targetId": target["targetId"], "flatten": true})).await;
        browser.tab = Some(attached["sessionId"].clone());
        browser.call("Log.enable", json!({})).await;
        browser.call("Runtime.enable", json!({})).await;
        browser
    }

    pub async fn quit(mut self) {
        drop(self.commands);
        self.process.wait().await.unwrap();
    }

    /// Gives null if the browser refuses, as it does while a page is being replaced.
    async fn call(&mut self, method: &str, parameters: Value) -> Value {
        const GONE: &str =
            "Chromium did not start, or has stopped; `./dev test` installs it, or set CHROMIUM to its path";
        self.last_id += 1;
        let mut command = json!({"id": self.last_id, "method": method, "params": parameters});
        if let Some(tab) = &self.tab {
            command["sessionId"] = tab.clone();
        }
        self.commands.write_all(format!("{command}\0").as_bytes()).await.expect(GONE);
        loop {
            let mut bytes = Vec::new();
            tokio::time::timeout(PATIENCE, self.messages.read_until(0, &mut bytes)).await.expect(method).expect(GONE);
            let mut message: Value = serde_json::from_slice(bytes.strip_suffix(b"\0").expect(GONE)).unwrap();
            if message["id"] == self.last_id {
                return message["result"].take();
            }
            if message["params"]["entry"]["level"] == "error" || message["method"] == "Runtime.exceptionThrown" {
                self.complaints.push(message);
            }
        }
    }

    pub async fn evaluate(&mut self, script: &str) -> Value {
        self.call("Runtime.evaluate", json!({"expression": script, "returnByValue": true})).await["result"]["value"]
            .take()
    }

    pub async fn open(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url})).await;
    }

    pub async fn resize(&mut self, width: u32, height: u32) {
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen).await;
    }

    /// Waits until a loaded page shows the text.
    pub async fn sees(&mut self, wanted: &str) {
        let mut shown = Value::Null;
        let seen = wait::until(wanted, async || {
            shown = self.evaluate("document.readyState === 'complete' && document.body.innerText").await;
            shown.as_str().is_some_and(|shown| shown.contains(wanted))
        });
        seen.await.unwrap_or_else(|error| panic!("{error}; the page shows {shown}"));
    }

    pub async fn click(&mut self, selector: &str) {
        let centre = format!(
            "{{ const element = document.querySelector({}); element.scrollIntoView({{block: 'center'}});
                const box = element.getClientRects()[0]; [box.x + box.width / 2, box.y + box.height / 2] }}",
            json!(selector)
        );
        let at = self.evaluate(&centre).await;
        assert!(at.is_array(), "nothing visible matches {selector}");
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event).await;
        }
    }

    /// Presses each key in turn. `\r` is Enter and `\t` is Tab.
    pub async fn press(&mut self, keys: &str) {
        for letter in keys.chars() {
            let (key, code) = match letter {
                '\r' => ("Enter".into(), 13),
                '\t' => ("Tab".into(), 9),
                _ => (letter.to_string(), 0),
            };
            let down = json!({"type": "keyDown", "key": key, "text": letter, "windowsVirtualKeyCode": code});
            self.call("Input.dispatchKeyEvent", down).await;
            self.call("Input.dispatchKeyEvent", json!({"type": "keyUp", "key": key, "windowsVirtualKeyCode": code}))
                .await;
        }
    }

    /// Leaves a picture of the whole page in `target/tmp/`, for whoever is changing how it looks.
    pub async fn photograph(&mut self, name: &str) {
        let picture = self.call("Page.captureScreenshot", json!({"captureBeyondViewport": true})).await;
        let png = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
        std::fs::write(format!("{}/console-{name}.png", env!("CARGO_TARGET_TMPDIR")), png).unwrap();
    }
}
