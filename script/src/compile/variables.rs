//! Lists a file's top-level variables for `api/checkpoint.ts`, which saves them with the state.

use oxc_ast::ast::{
    ArrowFunctionExpression, CallExpression, Class, Declaration, ExportDefaultDeclarationKind,
    Function, ImportDeclarationSpecifier, NewExpression, Program, Statement,
};
use oxc_ast_visit::Visit;

/// Each is an array in JavaScript: a getter, whether a function in it may hide state, and any setter.
pub fn variables(program: &Program<'_>) -> Vec<String> {
    let constant = |name: &str, may_hide: bool| format!("[() => {name}, {may_hide}]");
    let class = |class: &Class<'_>| {
        let mut keys = class.body.body.iter().filter_map(|member| member.property_key());
        let has_private = keys.any(|key| key.is_private_identifier());
        class.id.as_ref().map(|id| constant(&id.name, has_private))
    };
    let mut found = Vec::new();
    for statement in &program.body {
        let declaration = match statement {
            Statement::ExportNamedDeclaration(export) => export.declaration.as_ref(),
            Statement::ExportDefaultDeclaration(export) => {
                if let ExportDefaultDeclarationKind::ClassDeclaration(declared) =
                    &export.declaration
                {
                    found.extend(class(declared));
                }
                None
            }
            // A default export, such as a JSON file's, need have no variable in its own file.
            Statement::ImportDeclaration(import) => {
                for specifier in import.specifiers.iter().flatten() {
                    if let ImportDeclarationSpecifier::ImportDefaultSpecifier(default) = specifier {
                        found.push(constant(&default.local.name, true));
                    }
                }
                None
            }
            other => other.as_declaration(),
        };
        match declaration {
            Some(Declaration::ClassDeclaration(declared)) => found.extend(class(declared)),
            Some(Declaration::VariableDeclaration(list)) => {
                for variable in &list.declarations {
                    let mut calls = Calls(false);
                    variable.init.iter().for_each(|value| calls.visit_expression(value));
                    found.extend(variable.id.get_binding_identifiers().iter().map(|id| {
                        let (name, may_hide) = (&id.name, calls.0);
                        match list.kind.is_const() {
                            true => constant(name, may_hide),
                            false => format!("[() => {name}, {may_hide}, ($to) => {name} = $to]"),
                        }
                    }));
                }
            }
            _ => {}
        }
    }
    found
}

/// Finds out whether an expression calls anything. Only then can it give a closure with variables of
/// its own, which nothing can read.
struct Calls(bool);

impl<'a> Visit<'a> for Calls {
    fn visit_call_expression(&mut self, _: &CallExpression<'a>) {
        self.0 = true;
    }

    fn visit_new_expression(&mut self, _: &NewExpression<'a>) {
        self.0 = true;
    }

    fn visit_function(&mut self, _: &Function<'a>, _: oxc_semantic::ScopeFlags) {}

    fn visit_arrow_function_expression(&mut self, _: &ArrowFunctionExpression<'a>) {}
}
