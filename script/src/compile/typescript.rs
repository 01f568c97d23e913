//! Turns one file of TypeScript into JavaScript, with oxc. Types are removed, and not checked.

use std::path::Path;

use oxc_allocator::Allocator;
use oxc_ast::AstBuilder;
use oxc_ast::ast::{
    BindingPatternKind, Class, Declaration, ExportDefaultDeclarationKind, NumberBase, Program,
    Statement, VariableDeclarationKind,
};
use oxc_ast_visit::VisitMut;
use oxc_codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc_diagnostics::OxcDiagnostic;
use oxc_parser::Parser;
use oxc_semantic::SemanticBuilder;
use oxc_span::{GetSpan, SourceType};
use oxc_transformer::{TransformOptions, Transformer};

use super::nesting::too_deep_at;
use super::variables::variables;

/// Where the JavaScript is to run.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Sandbox,
    Browser,
}

pub struct JavaScript {
    pub code: String,
    /// As in `ScriptModule`.
    pub lines: Vec<u32>,
    /// The names of the file's top-level functions, classes and constants.
    pub declared: Vec<String>,
    /// The arguments of `$keep` for the file's top-level variables.
    pub variables: Vec<String>,
}

/// What is wrong, and on which line of the source, counted from 1.
pub type Mistake = (usize, String);

/// `resolve` is given the path of each import that is more than types, and returns the one to use.
pub fn transpile(
    path: &str,
    source: &str,
    target: Target,
    resolve: &mut dyn FnMut(&str) -> Result<String, String>,
) -> Result<JavaScript, Mistake> {
    let line_at =
        |offset: usize| 1 + source.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    let first = |errors: Vec<OxcDiagnostic>| {
        let Some(error) = errors.first() else { return Ok(()) };
        let offset = error.labels.iter().flatten().map(|label| label.offset()).max();
        Err((line_at(offset.unwrap_or(0)), error.message.to_string()))
    };
    if let Some(offset) = too_deep_at(source) {
        return Err((line_at(offset), "the code is nested too deeply".into()));
    }
    let allocator = Allocator::default();
    let language = if path.ends_with("ts") { SourceType::ts() } else { SourceType::mjs() };
    let parsed = Parser::new(&allocator, source, language.with_module(true)).parse();
    first(parsed.errors)?;
    if let Some(import) = parsed.module_record.dynamic_imports.first()
        && target == Target::Sandbox
    {
        let problem = "rules cannot use `import()`; import the file at the top instead";
        return Err((line_at(import.span.start as usize), problem.into()));
    }
    let mut program = parsed.program;
    let checked = SemanticBuilder::new().with_check_syntax_error(true).build(&program);
    first(checked.errors)?;
    let scoping = checked.semantic.into_scoping();

    let mut options = TransformOptions::default();
    // QuickJS's own `**` calls the system's library. This makes it our `Math.pow`.
    options.env.es2016.exponentiation_operator = target == Target::Sandbox;
    let transformer = Transformer::new(&allocator, Path::new(path), &options);
    first(transformer.build_with_scoping(scoping, &mut program).errors)?;

    for statement in &mut program.body {
        let (from, attributes) = match statement {
            Statement::ImportDeclaration(import) => {
                let import = &mut **import;
                (Some(&mut import.source), &mut import.with_clause)
            }
            Statement::ExportAllDeclaration(export) => {
                let export = &mut **export;
                (Some(&mut export.source), &mut export.with_clause)
            }
            Statement::ExportNamedDeclaration(export) => {
                let export = &mut **export;
                (export.source.as_mut(), &mut export.with_clause)
            }
            _ => continue,
        };
        if let Some(from) = from {
            let located = |problem| (line_at(from.span.start as usize), problem);
            let resolved = resolve(&from.value).map_err(located)?;
            // A JSON file has become a module like any other.
            (from.value, from.raw, *attributes) =
                (allocator.alloc_str(&resolved).into(), None, None);
        }
    }

    if target == Target::Sandbox {
        LineMarks(AstBuilder::new(&allocator)).visit_program(&mut program);
    }

    let (comments, source_map_path) = (CommentOptions::disabled(), Some(path.into()));
    let options = CodegenOptions { comments, source_map_path, ..Default::default() };
    let printed = Codegen::new().with_options(options).build(&program);
    let tokens = printed.map.iter().flat_map(|map| map.get_tokens());
    let places =
        tokens.map(|token| [token.get_dst_line(), token.get_dst_col(), token.get_src_line()]);
    let mut places = Vec::from_iter(places);
    places.dedup_by_key(|place| place[2]);
    let mut code = printed.code;
    if let Some(map) = printed.map.filter(|_| target == Target::Browser) {
        code += &format!("//# sourceMappingURL={}\n", map.to_data_url());
    }
    Ok(JavaScript {
        code,
        lines: places.concat(),
        declared: declared(&program),
        variables: variables(&program),
    })
}

/// Puts the statement `0;` before others, which costs nothing when it runs. QuickJS notes the line of
/// an expression statement, but would blame `return this.unit.name` on the line before it.
struct LineMarks<'a>(AstBuilder<'a>);

impl<'a> VisitMut<'a> for LineMarks<'a> {
    fn visit_statements(&mut self, statements: &mut oxc_allocator::Vec<'a, Statement<'a>>) {
        for mut statement in std::mem::replace(statements, self.0.vec()) {
            self.visit_statement(&mut statement);
            if !matches!(statement, Statement::ExpressionStatement(_)) {
                let zero = self.0.expression_numeric_literal(
                    statement.span(),
                    0.0,
                    None,
                    NumberBase::Decimal,
                );
                statements.push(self.0.statement_expression(statement.span(), zero));
            }
            statements.push(statement);
        }
    }
}

fn declared(program: &Program<'_>) -> Vec<String> {
    // A reload could not carry an instance's private members over, so such a class stays unknown.
    let class_name = |class: &Class<'_>| {
        let keys = class.body.body.iter().filter_map(|member| member.property_key());
        let is_open = !keys.into_iter().any(|key| key.is_private_identifier());
        class.id.as_ref().filter(|_| is_open).map(|id| id.name.to_string())
    };
    let mut names = Vec::new();
    for statement in &program.body {
        let declaration = match statement {
            Statement::ExportNamedDeclaration(export) => export.declaration.as_ref(),
            Statement::ExportDefaultDeclaration(export) => {
                names.extend(match &export.declaration {
                    ExportDefaultDeclarationKind::ClassDeclaration(class) => class_name(class),
                    ExportDefaultDeclarationKind::FunctionDeclaration(function) => {
                        function.name().map(String::from)
                    }
                    _ => None,
                });
                None
            }
            other => other.as_declaration(),
        };
        match declaration {
            Some(Declaration::ClassDeclaration(class)) => names.extend(class_name(class)),
            Some(Declaration::FunctionDeclaration(function)) => {
                names.extend(function.name().map(String::from))
            }
            Some(Declaration::VariableDeclaration(variables))
                if variables.kind == VariableDeclarationKind::Const =>
            {
                for variable in &variables.declarations {
                    if let BindingPatternKind::BindingIdentifier(id) = &variable.id.kind {
                        names.push(id.name.to_string());
                    }
                }
            }
            _ => {}
        }
    }
    names
}
