//! What a script cannot do, and what it is told when it tries.

use std::path::Path;
use std::sync::Arc;

use tickshard_proto::wire;
use tickshard_rules::engine::{ArenaRunner, Atlas, Budget};
use tickshard_script::{Limits, Script};

fn load_files(files: &[(&str, &str)]) -> Result<Script, String> {
    let outer = tempfile::tempdir().unwrap();
    let folder = outer.path().join("game");
    for (name, text) in files {
        std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.join(name), text).unwrap();
    }
    std::os::unix::fs::symlink(outer.path(), folder.join("link")).unwrap();
    let shown = |problem: String| problem.replace(&format!("{}/", folder.display()), "");
    Script::load(&folder, Path::new(files[0].0), Limits::default())
        .map_err(|it| shown(it.to_string()))
}

/// Rules whose tick is `body`, which begins on line 2.
fn ticking(body: &str) -> String {
    format!(
        "import {{ defineArena }} from 'tickshard'; export default defineArena({{ tick(arena) {{\n{body}\n}} }});"
    )
}

/// Runs ticks until the script has finished or failed.
fn run(script: &Arc<Script>, seed: u64) -> Result<String, String> {
    let roster =
        wire::Roster { frame_hz: 30, seats: vec![Default::default(); 100], ..Default::default() };
    let mut runner = ArenaRunner::new(&roster, Atlas::default(), Budget::unlimited());
    runner.set_factory(&tickshard_script::Launch::new(script, seed).arena());
    while runner.outcome().result.is_none() {
        runner.tick(&Default::default()).map_err(|failure| failure.to_string())?;
        runner.drain_events().for_each(drop);
        assert!(runner.ticks() < 1000, "the script is still running");
    }
    Ok(String::from_utf8_lossy(runner.outcome().result.as_ref().unwrap()).into())
}

fn tick(body: &str) -> Result<String, String> {
    run(&Arc::new(load_files(&[("main.ts", &ticking(body))]).unwrap()), 1)
}

#[track_caller]
fn assert_fails(body: &str, expected: &str) {
    let outcome = tick(&format!("{body}; arena.finish('survived')"));
    assert!(outcome.as_ref().is_err_and(|why| why.contains(expected)), "{body}: {outcome:?}");
}

#[test]
fn a_runaway_is_stopped_with_its_line_and_cannot_catch_that() {
    for (body, expected) in [
        ("for (;;);", "over 1000000 steps"),
        ("for (;;) try { for (;;); } catch {} finally { continue; }", "over 1000000 steps"),
        ("for (let all = [0]; ; ) all = all.concat(all);", "the script"),
        ("try { new ArrayBuffer(1e9); } catch {}", "over 16 MiB"),
        ("try { 'x'.repeat(5e8); } catch {}", "over 16 MiB"),
        ("const f = (): number => f() + 1; f()", "nested too deeply"),
        ("const f = (): number => f() + 1; try { f(); } catch {}", "nested too deeply"),
        ("const f = async () => { await f(); }; f().catch(() => {})", "nested too deeply"),
        ("for (;;) arena.tell('all', 1, new Uint8Array(4000));", "over 1000000 steps"),
    ] {
        assert_fails(body, expected);
        assert_fails(body, "main.ts:2");
    }
    assert_fails(
        "const again = () => void Promise.resolve().then(again); again()",
        "the script took over",
    );
    assert_fails("(globalThis.kept ??= []).push(new Uint8Array(1e6)); return", "over 16 MiB");
}

#[test]
fn work_inside_built_ins_and_operators_is_bounded() {
    for body in [
        "/^(a+)+$/.test('a'.repeat(60) + 'b')",
        "'a'.repeat(4e6).indexOf('a'.repeat(2e6) + 'b')",
        "const all = new Float64Array(1e6).map(Math.sqrt); for (;;) all.sort()",
        "const all = Array.from({ length: 1e5 }, String); for (;;) all.sort()",
        "Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1)",
        "new Array(2 ** 32 - 1).reverse()",
        "new Array(2 ** 32 - 1).copyWithin(0, 1)",
        "const [a, b] = [0, 1].map(() => 'x'.repeat(6e6)); while (a === b);",
        "const big = 3n ** 300000n; for (;;) (big * big).toString()",
        "let shared = []; for (let i = 0; i < 60; i++) shared = [shared, shared]; JSON.stringify(shared)",
        "let shared = []; for (let i = 0; i < 60; i++) shared = [shared, shared]; shared.flat(99)",
        "let shared = []; for (let i = 0; i < 60; i++) shared = [shared, shared]; arena.setResultData(shared)",
        "arena.setResultData({ get stuck() { return new Array(2 ** 32 - 1).reverse(); } })",
        "throw { get message() { for (;;); } }",
        "throw Object.assign(new Error(), { toString: () => new Array(2 ** 32 - 1).reverse() })",
    ] {
        assert_fails(body, "the script took over");
    }
}

#[test]
fn garbage_with_cycles_does_not_count_against_the_memory() {
    let body = "globalThis.kept ??= new Uint8Array(14e6);
        for (let i = 0; i < 100; i++) { const ring = { data: new Uint8Array(1e4) }; ring.next = ring; }
        if (arena.time > 3) arena.finish(true);";
    assert_eq!(tick(body).unwrap(), "true");
}

#[test]
fn nothing_of_the_host_is_in_reach() {
    let names = "Date performance WeakRef FinalizationRegistry SharedArrayBuffer Atomics eval fetch \
                 process require std os setTimeout $host";
    let body = format!("arena.finish('{names}'.split(' ').filter((name) => name in globalThis))");
    assert_eq!(tick(&body).unwrap(), "[]");
    assert_fails("Date.now()", "Date is not defined; rules have no clock");
    assert_fails("new Function('return 1')", "eval is not supported");
    assert_fails("(async () => { throw new Error('lost') })()", "Error: lost");
}

#[test]
fn random_numbers_follow_from_the_seed_and_maths_has_the_same_bits_everywhere() {
    let script =
        Arc::new(load_files(&[("main.ts", &ticking("arena.finish(Math.random())"))]).unwrap());
    assert_eq!(run(&script, 7), run(&script, 7));
    assert_ne!(run(&script, 7), run(&script, 8));

    // The system's library rounds some of these the other way.
    let body = "let sum = 0n; const add = (x) => (sum += new BigUint64Array(Float64Array.of(x).buffer)[0]);
        for (let x = 0.1; x < 50; x += 0.01) { let y = x; y **= 0.7; [x ** 1.3, y, Math.sin(x), Math.exp(x)].forEach(add); }
        arena.finish(sum)";
    let inputs = std::iter::successors(Some(0.1), |x| Some(x + 0.01)).take_while(|&x| x < 50.0);
    let results =
        inputs.flat_map(|x| [libm::pow(x, 1.3), libm::pow(x, 0.7), libm::sin(x), libm::exp(x)]);
    let sum: u128 = results.map(|result| u128::from(result.to_bits())).sum();
    assert_eq!(tick(body).unwrap(), format!("\"{sum}\""));
    let edges = "const [two, n] = [2n, 70n]; arena.finish([`${two ** n}`, `${1 ** Infinity}`, Math.hypot(2, 3, 6)])";
    assert_eq!(tick(edges).unwrap(), r#"["1180591620717411303424","NaN",7]"#);
}

#[test]
fn an_error_has_the_files_and_lines_of_the_typescript() {
    let units = "interface Unit {\n  name: string;\n}\n\nenum Side {\n  Red,\n}\n\nexport class Army {\n  \
                 constructor(private readonly units: Unit[]) {}\n\n  first(): string {\n    Side.Red.toString();\n\n\
                 // The next line has no variable.\n    return this.units[0].name;\n  }\n}";
    let main = format!(
        "{}\nimport {{ Army, Unit }} from './lib/units';",
        ticking("\n\nnew Army([]).first();")
    );
    let script = load_files(&[("main.ts", &main), ("lib/units.ts", units)]).unwrap();
    assert_eq!(
        run(&Arc::new(script), 1).unwrap_err(),
        "the rules failed: TypeError: cannot read property 'name' of undefined\n    \
         at first (lib/units.ts:16)\n    at tick (main.ts:4)"
    );
}

#[test]
fn files_import_each_other_in_every_usual_spelling() {
    let main = "import a from './a.js'; import { b } from './b'; import table from './table.json' with { type: 'json' };\n";
    let files = [
        (
            "rules/main.ts",
            &*format!("\u{feff}{main}{}", ticking("arena.finish([a(), b, table.c])"))
                .replace('\n', "\r\n"),
        ),
        ("rules/a.ts", "import { b } from '../rules/b/index.ts'; export default () => b - 1;"),
        ("rules/b/index.ts", "import '../a.ts'; export const b = 2 as const;"),
        ("rules/table.json", r#"{"c": 3}"#),
    ];
    assert_eq!(run(&Arc::new(load_files(&files).unwrap()), 1).unwrap(), "[1,2,3]");
}

#[test]
fn a_script_that_cannot_run_is_refused_with_its_place_and_cause() {
    let define = |rules: &str| {
        format!(
            "import {{ defineArena, defineKind, field }} from 'tickshard';\nexport default defineArena({rules});"
        )
    };
    for (main, expected) in [
        (
            "\nimport '../outside.ts';".into(),
            "main.ts, line 2: cannot import \"../outside.ts\", which is outside",
        ),
        ("import './link/outside.ts';".into(), "which is outside the game's folder"),
        ("import '/etc/hostname';".into(), "which is outside the game's folder"),
        ("import 'node:fs';".into(), "rules import 'tickshard' and the game's own files"),
        ("import 'tickshard/test';".into(), "rules import 'tickshard' and the game's own files"),
        ("import './missing';".into(), "there is no such file"),
        ("\n\nimport('./main.ts');".into(), "line 3: rules cannot use `import()`"),
        ("let a;\nlet b: = 1;".into(), "main.ts, line 2: Unexpected token"),
        ("\n\n/(/;".into(), "main.ts, line 3: SyntaxError"),
        ("import { defineArenas } from 'tickshard'; defineArenas();".into(), "defineArenas"),
        ("\nfor (;;);".into(), "main.ts, line 2: the script took over"),
        ("await new Promise(() => {});".into(), "awaits something that never comes"),
        (String::new(), "the default export has to be defineArena"),
        ("(".repeat(100_000), "nested too deeply"),
        (" ".repeat(2 << 20), "at most 1 MiB"),
        (define("{ async start() {} }"), "`start` cannot be async"),
        (define("new (class { tick() {} })()"), "rules have to be a plain object"),
        (define("{ tik() {} }"), "main.ts, line 2: TypeError: rules have no `tik`"),
        (define("{ kinds: [defineKind(1), defineKind(1)] }"), "two kinds have the number 1"),
        (
            define("{ kinds: [defineKind(1, { position: field.int() })] }"),
            "cannot be named `position`",
        ),
        (define("{ fields: { a: field.text().interpolated() } }"), "the field `a`: only a float"),
    ] {
        let problem = load_files(&[("main.ts", &main), ("../outside.ts", "")]).err().unwrap();
        assert!(problem.contains(expected), "{expected}: {problem}");
    }
}

#[test]
fn the_deepest_code_that_is_let_through_does_not_overflow_the_compiler() {
    for code in [
        "!".repeat(19_000) + "0",
        "x=>".repeat(6000) + "0",
        "[".repeat(990) + &"]".repeat(990),
        "1+".repeat(9000) + "1",
    ] {
        assert!(load_files(&[("main.ts", &code)]).is_err(), "it has no default export");
    }
}
