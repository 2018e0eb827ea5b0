use std::fs;
use std::path::PathBuf;

use serde_json::json;
use tempfile::TempDir;

use crate::installation::Search;
use crate::{App, HostOptions};

const BASE: &str = "dotnet/shared/Microsoft.NETCore.App/10.0.12";
const CONFIG: &str = "app/my.app.runtimeconfig.json";

/// A folder with a program and several versions of .NET.
struct Machine(TempDir);

impl Machine {
    fn new() -> Machine {
        let machine = Machine(TempDir::new().unwrap());
        for version in ["8.0.20", "10.0.9", "10.0.12", "10.0.12-rc.1", "11.0.0"] {
            machine.write(&format!("dotnet/shared/Microsoft.NETCore.App/{version}/System.Private.CoreLib.dll"), "");
        }
        machine.touch("dotnet/shared/Microsoft.NETCore.App/10.0.13", &["left-over"]);
        machine.touch(BASE, &["System.Text.Json.dll", "System.Linq.dll", "libSystem.Native.so"]);
        let versions = json!({ "assemblyVersion": "10.0.0.0", "fileVersion": "10.0.12.0" });
        let runtime = json!({ "runtime": { "System.Text.Json.dll": versions, "System.Linq.dll": versions } });
        machine.write_deps(&format!("{BASE}/Microsoft.NETCore.App.deps.json"), json!({ "Runtime/10.0.12": runtime }));
        machine.touch("app", &["my.app.dll"]);
        machine
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(relative)
    }

    fn write(&self, relative: &str, text: impl ToString) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), text.to_string()).unwrap();
    }

    fn touch(&self, folder: &str, files: &[&str]) {
        files.iter().for_each(|file| self.write(&format!("{folder}/{file}"), ""));
    }

    fn write_deps(&self, relative: &str, libraries: serde_json::Value) {
        self.write(relative, json!({ "runtimeTarget": { "name": "b" }, "targets": { "a": {}, "b": libraries } }));
    }

    fn configure(&self, options: serde_json::Value) {
        self.write(CONFIG, json!({ "runtimeOptions": options }));
    }

    fn search(&self, search: &Search) -> Result<App, String> {
        let root = self.path("").display().to_string();
        App::resolve_in(&self.path("app/my.app.dll"), search, &HostOptions::default())
            .map_err(|error| error.to_string().replace(&root, ""))
    }

    fn resolve(&self) -> Result<App, String> {
        self.search(&Search { explicit_root: Some(self.path("dotnet")), ..Search::default() })
    }

    #[track_caller]
    fn assert_finds(&self, app: &App, name: &str, relative: &str) {
        assert_eq!(app.find_assembly(name), Some(&*self.path(relative)));
    }
}

#[test]
fn without_configuration_the_folder_and_the_newest_patch_are_used() {
    let machine = Machine::new();
    machine.touch("app", &["Tool.EXE", "Both.exe", "Both.dll", "System.Linq.dll", "notes.txt"]);
    let app = machine.resolve().unwrap();
    assert_eq!(app.corelib, machine.path(BASE).join("System.Private.CoreLib.dll"));
    machine.assert_finds(&app, "tool", "app/Tool.EXE");
    machine.assert_finds(&app, "BOTH", "app/Both.dll");
    machine.assert_finds(&app, "System.Linq", &format!("{BASE}/System.Linq.dll"));
    assert_eq!(app.find_assembly("notes"), None);
    assert_eq!(app.native_dirs, [machine.path("app"), machine.path(BASE)]);
    assert_eq!(app.property("APP_CONTEXT_BASE_DIRECTORY"), machine.path("app/").to_str());
    assert_eq!(app.property("TRUSTED_PLATFORM_ASSEMBLIES").unwrap().split(':').count(), 6);
}

#[test]
fn configuration_may_have_a_bom_crlf_comments_and_escapes() {
    let machine = Machine::new();
    let text = "\u{FEFF}// note\r\n{ \"runtimeOptions\": { /* old */\r\n\
        \"framework\": { \"name\": \"Microsoft.NETCore.App\", \"version\": \"8.0.0\" },\r\n\
        \"configProperties\": { \"flag\": true, \"count\": 4, \"text\": \"é\\ud83d\\ude00\", } } }\r\n";
    machine.write(CONFIG, text);
    let app = machine.resolve().unwrap();
    assert_eq!(app.framework_dir, machine.path(BASE));
    assert_eq!(["flag", "count", "text"].map(|name| app.property(name).unwrap()), ["true", "4", "é😀"]);
}

#[test]
fn a_program_gets_its_own_major_version_unless_it_asks_to_roll_forward() {
    let machine = Machine::new();
    let chosen = |version: &str, policy: &str| {
        machine.configure(
            json!({ "framework": { "name": "Microsoft.NETCore.App", "version": version }, "rollForward": policy }),
        );
        machine.resolve().ok().map(|app| app.framework_dir.file_name().unwrap().to_str().unwrap().to_owned())
    };
    for (version, policy, expected) in [
        ("10.0.0", "Minor", Some("10.0.12")),
        ("10.0.0", "LatestMinor", Some("10.0.12")),
        ("10.0.0", "Major", Some("10.0.12")),
        ("10.0.0", "LatestMajor", Some("11.0.0")),
        ("10.0.50", "Minor", None),
        ("10.0.50", "Major", Some("11.0.0")),
        ("11.0.0", "Minor", Some("11.0.0")),
        ("8.0.0", "LatestMajor", Some("11.0.0")),
        ("12.0.0", "Major", None),
    ] {
        assert_eq!(chosen(version, policy).as_deref(), expected, "{version} {policy}");
    }
}

#[test]
fn frameworks_bring_their_assemblies_and_defaults() {
    let machine = Machine::new();
    machine.configure(json!({
        "frameworks": [{ "name": "Microsoft.NETCore.App", "version": "9.0.0" }, { "name": "Web", "version": "9.0.0" }],
        "configProperties": { "a": "program" }
    }));
    assert!(
        machine.resolve().unwrap_err().starts_with("dotnet: Web 10.0 or 11.0 is not installed there; install .NET 10")
    );
    machine.touch("dotnet/shared/Web/10.0.3", &["Web.dll", "Web.deps.json"]);
    let own =
        json!({ "framework": { "name": "Web", "version": "10.0.3" }, "configProperties": { "a": "1", "b": "2" } });
    machine.write("dotnet/shared/Web/10.0.3/Web.runtimeconfig.json", json!({ "runtimeOptions": own }));
    let app = machine.resolve().unwrap();
    machine.assert_finds(&app, "Web", "dotnet/shared/Web/10.0.3/Web.dll");
    assert_eq!((app.property("a"), app.property("b")), (Some("program"), Some("2")));
    assert_eq!(app.framework_dir, machine.path(BASE));
}

#[test]
fn deps_choose_files_by_platform_and_version() {
    let machine = Machine::new();
    machine
        .touch("app", &["Port.dll", "Unlisted.dll", "System.Linq.dll", "System.Text.Json.dll", "de/P.resources.dll"]);
    machine.touch("app/runtimes", &["unix/Port.dll", "linux/Port.dll", "win/Port.dll", "linux-x64/libp.so"]);
    machine.touch("packages/Far/2.0", &["lib/Far.dll"]);
    let probing = json!({ "additionalProbingPaths": [machine.path("absent"), machine.path("packages")] });
    machine.write("app/my.app.runtimeconfig.dev.json", json!({ "runtimeOptions": probing }));
    let libraries = json!({
        "Port/1.0": {
            "runtime": { "lib/net8.0/Port.dll": {}, "lib/Gone.dll": {} },
            "resources": { "lib/net8.0/de/P.resources.dll": { "locale": "de" } },
            "runtimeTargets": {
                "runtimes/unix/Port.dll": { "rid": "unix", "assetType": "runtime" },
                "runtimes/linux/Port.dll": { "rid": "linux", "assetType": "runtime" },
                "runtimes/win/Port.dll": { "rid": "win", "assetType": "runtime" },
                "runtimes/linux-x64/libp.so": { "rid": "linux-x64", "assetType": "native" }
            }
        },
        "Far/2.0": { "runtime": { "lib/Far.dll": {} } },
        "Older/9.0": { "runtime": { "lib/System.Linq.dll": { "assemblyVersion": "9.0.0.0" } } },
        "Newer/10.0": {
            "runtime": { "lib/System.Text.Json.dll": { "assemblyVersion": "10.0.0.0", "fileVersion": "10.0.100.0" } }
        }
    });
    machine.write_deps("app/my.app.deps.json", libraries);
    let app = machine.resolve().unwrap();
    machine.assert_finds(&app, "my.app", "app/my.app.dll");
    machine.assert_finds(&app, "Port", "app/runtimes/linux/Port.dll");
    machine.assert_finds(&app, "Far", "packages/Far/2.0/lib/Far.dll");
    machine.assert_finds(&app, "System.Text.Json", "app/System.Text.Json.dll");
    machine.assert_finds(&app, "System.Linq", &format!("{BASE}/System.Linq.dll"));
    assert_eq!((app.find_assembly("Unlisted"), app.find_assembly("Gone")), (None, None));
    assert_eq!(app.native_dirs, [machine.path("app/runtimes/linux-x64"), machine.path(BASE)]);
    assert_eq!(app.resource_dirs, [machine.path("app")]);
}

#[test]
fn a_self_contained_program_uses_its_own_library_unless_that_is_old() {
    let machine = Machine::new();
    machine.touch("app", &["System.Private.CoreLib.dll"]);
    let include = |version| json!({ "includedFrameworks": [{ "name": "Microsoft.NETCore.App", "version": version }] });
    machine.configure(include("10.0.1"));
    assert_eq!(machine.search(&Search::default()).unwrap().framework_dir, machine.path("app"));
    machine.configure(include("8.0.1"));
    let app = machine.resolve().unwrap();
    machine.assert_finds(&app, "System.Private.CoreLib", &format!("{BASE}/System.Private.CoreLib.dll"));
    assert_eq!(app.native_dirs, [machine.path(BASE), machine.path("app")]);
}

#[test]
fn dotnet_is_found_through_links_and_registrations() {
    let machine = Machine::new();
    machine.touch("old", &["dotnet", "shared/Microsoft.NETCore.App/8.0.1/System.Private.CoreLib.dll"]);
    machine.touch("dotnet", &["dotnet"]);
    std::os::unix::fs::symlink(machine.path("dotnet/dotnet"), machine.path("app/dotnet")).unwrap();
    machine.write("location", format!("{}\r\n", machine.path("dotnet").display()));
    let linked = Search { path: vec![machine.path("old"), machine.path("app")], ..Search::default() };
    let registered = Search { registrations: vec![machine.path("location")], ..Search::default() };
    for search in [&linked, &registered] {
        assert_eq!(machine.search(search).unwrap().framework_dir, machine.path(BASE));
    }
    let error = machine.search(&Search { explicit_root: Some(machine.path("old")), ..linked }).unwrap_err();
    assert!(error.starts_with("old: Microsoft.NETCore.App 10.0 or 11.0 is not installed there (found 8.0.1); install"));
    assert!(machine.search(&Search::default()).unwrap_err().starts_with(".NET was not found"));
}

#[test]
fn bad_configuration_is_refused_in_one_line() {
    let framework = |version| json!({ "runtimeOptions": { "framework": { "name": "F", "version": version } } });
    let cases = [
        (String::new(), "the file does not hold a JSON object"),
        ("{ \"runtimeOptions\": {".to_owned(), "invalid JSON: Unterminated object on line 1"),
        ("[".repeat(1_000_000), "invalid JSON: Maximum nesting depth exceeded"),
        (json!({ "runtimeOptions": 3 }).to_string(), "\"runtimeOptions\" must be an object"),
        (framework("ten").to_string(), "\"version\" must be a version"),
        (framework("12.0.0").to_string(), "the program needs F 12.0.0, but"),
    ];
    let machine = Machine::new();
    for (text, problem) in cases {
        machine.write(CONFIG, text);
        let error = machine.resolve().unwrap_err();
        assert!(error.starts_with(&format!("{CONFIG}: {problem}")) && !error.contains('\n'), "{error}");
    }
    fs::remove_file(machine.path("app/my.app.dll")).unwrap();
    assert!(machine.resolve().unwrap_err().starts_with("app/my.app.dll: No such file"));
    machine.touch("app/my.app.dll", &["inside"]);
    assert_eq!(machine.resolve().unwrap_err(), "app/my.app.dll: is a directory");
}
