//! Modules, assemblies and domains.

use claret_domains as domains;
use claret_types::{Assembly, Type};
use claret_vm::runtime;

use super::{Arguments, each, types};
use crate::session::Target;
use crate::{Answer, Report, names};

const SHARED: &str = "Shared";

/// The id of the one domain that has the assembly's code, unless it is shared.
pub fn domain_of(assembly: Assembly) -> String {
    let users =
        Vec::from_iter(runtime().domains.all().into_iter().filter(|domain| domains::is_visible(assembly, domain)));
    let owner = domains::domain_of(assembly.context()).id;
    if assembly.is_corelib() || users.iter().any(|user| user.id != owner) { SHARED.into() } else { owner.to_string() }
}

pub fn dumpmodule(_: &mut Target, arguments: &Arguments) -> Answer {
    each("Modules", names::assemblies(arguments.operands[0])?, |assembly| {
        let mut report = Report::new();
        report
            .field("Name", names::file(assembly))
            .field("Module", names::module(assembly))
            .field("Assembly", names::module(assembly));
        report.field("Attributes", if assembly.is_dynamic() { "Reflection" } else { "PEFile" });
        report.field("Mvid", String::from_iter(assembly.mvid().map(|byte| format!("{byte:02x}"))));
        if arguments.has("-mt") {
            let mut loaded = claret_vm::loaded_types();
            loaded.retain(|ty| ty.assembly() == assembly && !ty.is_array());
            loaded.sort_by_cached_key(|ty| (ty.token(), ty.to_string()));
            let row = |ty: Type| [names::method_table(ty), types::token(ty.token()), ty.to_string().into()];
            report.table("Types defined in this module", &["MT", "TypeDef", "Name"], loaded.into_iter().map(row));
        }
        Ok(report)
    })
}

pub fn dumpassembly(_: &mut Target, arguments: &Arguments) -> Answer {
    each("Assemblies", names::assemblies(arguments.operands[0])?, |assembly| {
        let mut report = Report::new();
        report.field("Parent Domain", domain_of(assembly)).field("Name", assembly.name().to_string());
        report
            .field("Load Context", assembly.context().id())
            .field("Collectible", assembly.lifetime().is_collectible());
        report.table("Modules", &["Module", "Module Name"], [[names::module(assembly), names::file(assembly).into()]]);
        Ok(report)
    })
}

pub fn dumpdomain(_: &mut Target, arguments: &Arguments) -> Answer {
    let assemblies =
        Vec::from_iter(runtime().loader.assemblies().into_iter().map(|assembly| (domain_of(assembly), assembly)));
    let loaded = runtime().domains.all().into_iter().map(|domain| (domain.id.to_string(), Some(domain)));
    let mut listed = Vec::from_iter([(SHARED.to_owned(), None)].into_iter().chain(loaded));
    listed.retain(|(id, _)| arguments.operands.first().is_none_or(|wanted| wanted.eq_ignore_ascii_case(id)));
    if listed.is_empty() {
        return Err(format!("There is no domain {}.", arguments.operands[0]).into());
    }
    each("Domains", listed, |(id, domain)| {
        let own = assemblies.iter().filter(|assembly| assembly.0 == id);
        let rows = own.map(|&(_, assembly)| {
            [names::module(assembly), assembly.context().id().into(), names::file(assembly).into()]
        });
        let mut report = Report::new();
        report.field("Domain", id.as_str());
        if let Some(domain) = domain {
            let program = claret_corelib::app().program.file_stem().unwrap_or_default().to_string_lossy();
            report.field("Name", domains::child_name(&domain).unwrap_or(&program));
            report.field("Stage", format!("{:?}", domain.stage()).to_uppercase());
        }
        report.table("Assemblies", &["Assembly", "Context", "Module Name"], rows);
        Ok(report)
    })
}
