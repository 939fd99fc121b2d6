//! `kadenz ui`, and its page as a user sees and handles it. Selectors are CSS.

use std::cell::RefCell;
use std::thread;

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::{Args, Object, Process, Test, eventually};

/// A running `kadenz ui`.
pub struct Ui {
    pub process: Process,
    /// What it printed, up to the `#`.
    pub url: String,
}

impl Test {
    /// Starts `kadenz ui --no-open ARGS`. Its overview looks into every running tree, so in the
    /// shared sandbox only a user who is confined to the test's namespace may open that.
    #[track_caller]
    pub fn ui(&self, args: impl Args) -> Ui {
        let mut process =
            self.spawn([vec!["ui".into(), "--no-open".into()], args.words()].concat());
        process.wait_says("Ctrl-C");
        // The address comes first, but a look at both streams may fall between the two lines.
        let printed = process.wait_says("http://").stdout;
        Ui { process, url: printed.trim().split('#').next().unwrap().into() }
    }
}

impl Ui {
    /// Opens a route, such as `/$NS/shop`, in a new browser.
    #[track_caller]
    pub fn open(&self, t: &Test, route: &str) -> Page {
        let page = Page::blank(t, &self.url);
        page.go(route);
        page
    }
}

/// Dropping it fails the test if a script threw, or broke the content security policy.
pub struct Page {
    browser: RefCell<Browser>,
    url: String,
    ns: String,
}

impl Page {
    pub fn blank(t: &Test, url: &str) -> Self {
        let page = Self { browser: Browser::start(t).into(), url: url.into(), ns: t.ns.clone() };
        for domain in ["Page", "Runtime", "Log", "Network"] {
            page.call(&format!("{domain}.enable"), json!({}));
        }
        page.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        page.resize(1440, 900);
        page
    }

    /// A method of the DevTools protocol.
    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        self.browser.borrow_mut().call(method, params)
    }

    fn expand(&self, text: &str) -> String {
        text.replace("$NS", &self.ns)
    }

    /// As when a link is followed: a page that is open already is not loaded again.
    pub fn go(&self, route: &str) {
        self.call("Page.navigate", json!({"url": format!("{}#{}", self.url, self.expand(route))}));
    }

    pub fn reload(&self) {
        self.eval("window.isOld = true");
        self.call("Page.reload", json!({}));
        self.wait_true("window.isOld === undefined");
    }

    pub fn resize(&self, width: u32, height: u32) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    /// The value of a JavaScript expression, once any promise is settled.
    #[track_caller]
    pub fn eval(&self, script: &str) -> Value {
        self.try_eval(script).unwrap_or_else(|error| panic!("{script}: {error}"))
    }

    fn try_eval(&self, script: &str) -> Result<Value, String> {
        let params =
            json!({"expression": self.expand(script), "returnByValue": true, "awaitPromise": true});
        let mut answer = self.browser.borrow_mut().try_call("Runtime.evaluate", params)?;
        match answer.get("exceptionDetails") {
            Some(thrown) => Err(thrown.text("/exception/description").into()),
            None => Ok(answer["result"]["value"].take()),
        }
    }

    /// Waits until the expression is truthy, and gives it.
    #[track_caller]
    pub fn wait_true(&self, script: &str) -> Value {
        eventually(|| match self.try_eval(&format!("({script}) || null"))? {
            Value::Null => Err(format!("waiting for {script} on\n{}", self.text("body"))),
            value => Ok(value),
        })
    }

    /// The visible text of each match, with its spaces and line breaks as one space.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let each = "it => (it.innerText ?? it.textContent).replace(/\\s+/g, ' ').trim()";
        let found =
            self.try_eval(&format!("[...document.querySelectorAll({selector:?})].map({each})"));
        serde_json::from_value(found.unwrap_or_default()).unwrap_or_default()
    }

    pub fn text(&self, selector: &str) -> String {
        self.texts(selector).join("\n")
    }

    /// Waits until a match shows this text.
    #[track_caller]
    pub fn shows(&self, selector: &str, text: &str) -> &Self {
        eventually(|| match self.texts(selector).iter().any(|it| it.contains(&self.expand(text))) {
            true => Ok(self),
            false => Err(format!("waiting for {text:?} in {selector} on\n{}", self.text("body"))),
        })
    }

    /// Waits until there are so many matches.
    #[track_caller]
    pub fn has(&self, count: usize, selector: &str) -> &Self {
        self.wait_true(&format!("document.querySelectorAll({selector:?}).length === {count}"));
        self
    }

    /// The middle of the first match that holds `text`, once nothing covers it.
    #[track_caller]
    pub fn spot(&self, selector: &str, text: &str) -> (f64, f64) {
        let spot = self.wait_true(&format!(
            "(() => {{
                const all = [...document.querySelectorAll({selector:?})];
                const found = all.find(it => it.textContent.includes({text:?}));
                if (!found) return null;
                const box = found.getBoundingClientRect();
                const spot = [box.x + box.width / 2, box.y + box.height / 2];
                return found.contains(document.elementFromPoint(...spot)) && spot;
            }})()"
        ));
        serde_json::from_value(spot).unwrap()
    }

    /// Clicks with the mouse on the first match that holds `text`.
    #[track_caller]
    pub fn click(&self, selector: &str, text: &str) -> &Self {
        let spot = self.spot(selector, text);
        self.drag(spot, spot);
        self
    }

    pub fn drag(&self, from: (f64, f64), to: (f64, f64)) {
        let steps = [("mousePressed", from, 1), ("mouseMoved", to, 1), ("mouseReleased", to, 0)];
        for (kind, (x, y), buttons) in steps {
            let event = json!({"type": kind, "x": x, "y": y, "button": "left", "buttons": buttons, "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Presses a key: a character, or a name such as `Enter`.
    pub fn press(&self, key: &str) -> &Self {
        let (text, code) = match key {
            "Enter" => ("\r", 13),
            "Escape" => ("", 27),
            name if name.len() > 1 => ("", 0),
            character => (character, 0),
        };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code});
            self.call("Input.dispatchKeyEvent", event);
        }
        self
    }

    /// For a test that has broken the policy on purpose.
    pub fn forgive(&self) {
        self.eval("0");
        self.browser.borrow_mut().events.clear();
    }

    /// The data of every event that the server has sent this browser.
    pub fn received(&self) -> String {
        self.eval("0");
        let browser = self.browser.borrow();
        let messages =
            browser.events.iter().filter(|it| it["method"] == "Network.eventSourceMessageReceived");
        messages.map(|it| it.text("/params/data")).collect::<Vec<_>>().join("\n")
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if thread::panicking() {
            return;
        }
        self.eval("0");
        let is_fault = |event: &&Value| {
            event["method"] == "Runtime.exceptionThrown"
                || event.text("/params/entry/source") == "security"
        };
        let browser = self.browser.borrow();
        let faults: Vec<_> = browser.events.iter().filter(is_fault).collect();
        assert!(faults.is_empty(), "the page has faults: {faults:#?}");
    }
}
