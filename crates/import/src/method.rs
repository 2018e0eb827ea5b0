//! Importing a whole method: its entry, its exits, and the state kept for each inlined frame.

use std::ops::Range;
use std::sync::Arc;

use claret_abi::ThreadContext;
use claret_ir::{Access, Barrier, Function, Mem, Op, Signature, Slot, Terminator, Ty, Types, Value, Values};
use claret_types::CoreMethod;
use claret_types::{Body, ClauseKind, LoadError, Method, Shape, Type};
use rustc_hash::FxHashSet;
use smallvec::smallvec;

use crate::builder::Builder;
use crate::calls::{Call, machine_results};
use crate::control::{Arrival, Blocks, Known};
use crate::flow::Flow;
use crate::handlers::Region;
use crate::item::{Item, Place};
use crate::lifetimes::Kept;
use crate::profile::Frequency;
use crate::trace::Tracing;
use crate::variables::Variable;
use crate::{
    Activity, Assumption, Error, Exit, Imported, InlinedFrame, Name, NoInline, Resolver, Result, SavedFrame, SiteData,
    Tactics,
};

/// The state of the method being imported, or of one being inlined into it.
pub struct Frame {
    pub method: Method,
    pub body: Arc<Body>,
    pub flow: Arc<Flow>,
    /// An index into [`Imported::frames`].
    pub id: u32,
    /// The arguments, then the locals.
    pub variables: Vec<Variable>,
    pub argument_count: usize,
    pub blocks: Blocks,
    pub returns: Vec<Arrival>,
    /// What the caller had on its stack below the arguments.
    pub caller_stack: Vec<Item>,
    /// Of the call that was inlined.
    pub in_loop: bool,
    pub frequency: Frequency,
    /// What it was seen to do at this point of a trace.
    pub activity: Option<Arc<Activity>>,
    pub kept: Kept,
    /// Its part of [`Importer::regions`], and the one that protects its call.
    pub regions: Range<usize>,
    pub enclosing_clause: Option<u16>,
}

/// What the IR is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tier {
    /// It has probes, and only the most trivial calls are inlined.
    Interpreted,
    Optimized,
    /// Optimized, with exits in place of what has never run.
    Speculative,
    /// Compiled, with every variable in the home area, a test at each sequence point, and only trivial calls inlined.
    Debuggable,
}

pub struct Importer<'a> {
    pub tier: Tier,
    pub speculates: bool,
    pub tactics: Tactics,
    pub tracing: Tracing,
    pub exits: Vec<Exit>,
    sharing: claret_types::Sharing,
    assumptions: FxHashSet<Assumption>,
    /// The stack as the `callvirt` at this site found it.
    pub stack_before_call: Option<(SiteData, Vec<Item>)>,
    pub enters_at_loop: bool,
    pub has_closed_loop: bool,
    pub asks_for_uncommon_sets: bool,
    pub frequency: Frequency,
    pub resolver: &'a dyn Resolver,
    pub b: Builder,
    /// The innermost is last. It is empty only while a whole method is expanded as an intrinsic.
    pub active: Vec<Frame>,
    pub stack: Vec<Item>,
    pub known: Known,
    /// False once the current block has ended.
    pub reachable: bool,
    pub in_loop: bool,
    /// One for each clause of the outermost method, unless this is its filter, and of each that has been inlined.
    pub regions: Vec<Region>,
    /// Where a large result goes.
    pub result_buffer: Option<Value>,
    /// The size and alignment, and the address, of each argument that the caller passed as a copy.
    pub large_arguments: Vec<((u32, u32), Value)>,
    pub uses_side_stack: bool,
    /// The top of the side stack as the method found it, if it has a `localloc`.
    side_stack_top: Option<Value>,
    pub nested_calls: usize,
    pub home: Option<Slot>,
    pub frames: Vec<InlinedFrame>,
    pub failures: Vec<LoadError>,
    pub declined: Vec<(Method, NoInline)>,
    pub likely_callees: Vec<(Method, f32)>,
    /// Of the current block: see [`crate::flow::IlBlock::chance`].
    pub chance: f32,
}

fn reported(method: Method, error: Error) -> LoadError {
    match error {
        Error::Load(error) => error,
        Error::Invalid(reason) if method.has_placeholders() => {
            LoadError::invalid_program(format!("Instantiations of {method} cannot share code: {reason}."))
        }
        Error::Invalid(reason) => LoadError::invalid_program(format!("The IL of {method} is invalid: {reason}.")),
        Error::Declined(_) => unreachable!("only inlining is declined"),
    }
}

/// The method may be a template. If that fails, its instantiations may still be imported one by one.
pub fn import(resolver: &dyn Resolver, method: Method, tier: Tier) -> Result<Imported, LoadError> {
    let import = || {
        let imported = import_method(resolver, method, tier)?;
        if method.has_placeholders() {
            crate::templates::check(&imported)?;
        }
        Ok(imported)
    };
    import().map_err(|error| reported(method, error))
}

/// The rest of an interpreted method from a loop's header on, as a function of the array of addresses that
/// [`Op::Variables`] names. It returns the method's result.
pub fn import_loop(resolver: &dyn Resolver, method: Method, offset: u32, tier: Tier) -> Result<Imported, LoadError> {
    let import = || {
        let result = method.signature()?.ret;
        let signature = Signature { params: smallvec![Ty::I64], results: machine_results(result)? };
        let mut importer = Importer::new(resolver, method, tier, &signature);
        let body = resolver.body(method)?.ok_or(Error::Invalid("it has no body"))?;
        importer.enters_at_loop = true;
        importer.begin_frame(method, body.clone(), 0)?;
        importer.adopt_variables(importer.b.function[Function::ENTRY].params[0], offset)?;
        importer.declare_regions();
        importer.run(offset)?;
        importer.finish_regions();
        // The interpreter's frame frees the side stack.
        importer.finish_returns(result)?;
        Ok(importer.finish(Some(body)))
    };
    import().map_err(|error| reported(method, error))
}

/// The rest of the first of an exit's frames, as a function of the exit's buffer.
pub fn import_continuation(resolver: &dyn Resolver, frames: &[SavedFrame]) -> Result<Imported, LoadError> {
    let method = frames[0].method;
    let import = || {
        let result = method.signature()?.ret;
        let params = smallvec![Ty::I64; 1 + usize::from(matches!(result.shape()?, Shape::Memory(_)))];
        let signature = Signature { params, results: machine_results(result)? };
        let mut importer = Importer::new(resolver, method, Tier::Interpreted, &signature);
        let params = importer.b.function[Function::ENTRY].params.clone();
        importer.result_buffer = params.get(1).copied();
        let body = resolver.body(method)?.ok_or(Error::Invalid("it has no body"))?;
        importer.begin_frame(method, body.clone(), 0)?;
        importer.restore_variables(&frames[0].variables, params[0])?;
        importer.list_variables();
        importer.declare_regions();
        let offset = importer.resume(&frames[0], frames.get(1).map(|callee| callee.method), params[0])?;
        importer.run_from(offset)?;
        importer.finish_regions();
        importer.finish_returns(result)?;
        Ok(importer.finish(Some(body)))
    };
    import().map_err(|error| reported(method, error))
}

/// The filter of one of the method's clauses, as a function of the home area and the exception.
pub fn import_filter(
    resolver: &dyn Resolver,
    method: Method,
    clause: usize,
    tier: Tier,
) -> Result<Imported, LoadError> {
    let import = || {
        let signature = Signature { params: smallvec![Ty::I64, Ty::Ref], results: smallvec![Ty::I32] };
        let mut importer = Importer::new(resolver, method, tier, &signature);
        let body = resolver.body(method)?.ok_or(Error::Invalid("it has no body"))?;
        let ClauseKind::Filter(start) = body.clauses[clause].kind else { return Err(Error::Invalid("no such filter")) };
        let [home, exception] = importer.b.function[Function::ENTRY].params[..] else { unreachable!("it has two") };
        importer.begin_frame(method, body, 0)?;
        importer.declare_filter_variables(home)?;
        importer.stack.push(exception.into());
        importer.run(start)?;
        let verdict_type = method.owner().loader().core().i32;
        importer.finish_returns(verdict_type)?;
        Ok(importer.finish(None))
    };
    import().map_err(|error| reported(method, error))
}

fn import_method(resolver: &dyn Resolver, method: Method, tier: Tier) -> Result<Imported> {
    let (types, result) = (method.argument_types()?, method.signature()?.ret);
    let has_buffer = matches!(result.shape()?, Shape::Memory(_));
    let mut params = Types::new();
    for ty in &types {
        params.extend(ty.shape()?.registers());
    }
    params.extend(has_buffer.then_some(Ty::I64));
    let mut importer = Importer::new(resolver, method, tier, &Signature { params, results: machine_results(result)? });
    // They are the first values.
    let mut params = (0..importer.b.function.insts.len() as u32).map(Value);
    let arguments = types.iter().map(|&ty| Importer::assemble(ty, &mut params)).collect::<Result<Vec<_>>>()?;
    importer.result_buffer = params.next();
    for argument in &arguments {
        if let Item::Memory(ty, address) = *argument {
            importer.large_arguments.push((ty.storage()?, address));
        }
    }

    // Many intrinsics have no usable body, and delegates and reflection still need code for them.
    if importer.intrinsic(&Call::new(method, &arguments))? {
        if importer.reachable {
            let item = importer.stack.pop();
            importer.return_from_method(result, item)?;
        }
        return Ok(importer.finish(None));
    }

    let body =
        resolver.body(method)?.ok_or_else(|| method.assembly().malformed(format_args!("{method} has no body")))?;
    importer.begin_frame(method, body.clone(), 0)?;
    importer.forward_if_proxy(method, &arguments)?;
    importer.side_stack_top = importer.frame().flow.has_localloc.then(|| {
        let thread = importer.b.thread();
        importer.b.load(Mem::I64, thread, ThreadContext::SIDE_STACK_TOP, Access::Plain)
    });
    importer.declare_variables(&types, arguments)?;
    importer.list_variables();
    let variables = importer.variable_places();
    importer.declare_regions();
    importer.initialize_for_call(method)?;
    importer.run(0)?;
    importer.finish_regions();
    importer.finish_returns(result)?;
    Ok(Imported { is_whole: true, variables, ..importer.finish(Some(body)) })
}

impl<'a> Importer<'a> {
    fn new(resolver: &'a dyn Resolver, method: Method, tier: Tier, signature: &Signature) -> Importer<'a> {
        let profile =
            if matches!(tier, Tier::Interpreted | Tier::Debuggable) { None } else { resolver.profile(method) };
        let tactics = resolver.tactics();
        Importer {
            tier,
            speculates: tier == Tier::Speculative,
            tactics: Tactics { is_hurried: tactics.is_hurried || tier == Tier::Debuggable, ..tactics },
            tracing: Tracing::new(profile.map_or(Vec::new(), |profile| profile.traces())),
            exits: Vec::new(),
            sharing: resolver.sharing(),
            assumptions: FxHashSet::default(),
            stack_before_call: None,
            enters_at_loop: false,
            has_closed_loop: false,
            asks_for_uncommon_sets: false,
            frequency: if profile.is_some() { Frequency::Measured(1.0) } else { Frequency::Unknown },
            resolver,
            b: Builder::new(signature),
            active: Vec::new(),
            stack: Vec::new(),
            known: Known::new(),
            reachable: true,
            in_loop: false,
            regions: Vec::new(),
            result_buffer: None,
            large_arguments: Vec::new(),
            uses_side_stack: false,
            side_stack_top: None,
            nested_calls: 0,
            home: None,
            frames: vec![InlinedFrame { method, caller: None }],
            failures: Vec::new(),
            declined: Vec::new(),
            likely_callees: Vec::new(),
            chance: 1.0,
        }
    }

    pub fn frame(&self) -> &Frame {
        self.active.last().expect("IL is being translated")
    }

    pub fn frame_mut(&mut self) -> &mut Frame {
        self.active.last_mut().expect("IL is being translated")
    }

    /// The method that is being compiled.
    pub fn root(&self) -> Method {
        self.frames[0].method
    }

    pub fn is_inlining(&self) -> bool {
        self.active.last().is_some_and(|frame| frame.id != 0)
    }

    pub fn core(&self) -> &'static claret_types::CoreTypes {
        self.root().owner().loader().core()
    }

    /// A method of CoreLib that the importer calls on its own account.
    pub fn core_method(&self, method: &CoreMethod) -> Method {
        method.get_in(self.root().owner().loader())
    }

    pub fn begin_frame(&mut self, method: Method, body: Arc<Body>, id: u32) -> Result<()> {
        // A method is imported for itself once or twice, but may be inlined often.
        let flow = if id == 0 { Arc::new(Flow::new(&body)?) } else { self.resolver.flows().get(&body)? };
        if id == 0 {
            self.b.reserve(&flow);
        }
        let kept = self.plan_lifetimes(method, &body, &flow, id != 0);
        self.active.push(Frame {
            kept,
            method,
            blocks: Blocks::new(&flow),
            body,
            flow,
            id,
            variables: Vec::new(),
            argument_count: 0,
            returns: Vec::new(),
            caller_stack: Vec::new(),
            in_loop: self.in_loop,
            frequency: self.frequency,
            activity: None,
            regions: 0..0,
            enclosing_clause: None,
        });
        self.b.site.frame = id;
        Ok(())
    }

    /// Runs a type's initializer here, unless it is known to have been started.
    pub fn initialize(&mut self, ty: Type) -> Result<()> {
        let Some(initializer) = ty.initializer()?.filter(|&initializer| initializer != self.root()) else {
            return Ok(());
        };
        if self.domain_statics(ty).is_some() {
            return Ok(());
        }
        if self.resolver.is_initialized(ty) {
            self.assume(Assumption::Initialized(ty));
        } else if ty.has_placeholders() && self.tier != Tier::Interpreted {
            self.initialize_through_dictionary(ty);
        } else {
            self.expect_call(initializer);
            let symbol = self.b.intern(Name::TypeHandle(ty));
            self.b.effect(Op::InitializeType(symbol), &[]);
        }
        Ok(())
    }

    pub fn expect_call(&mut self, method: Method) {
        if self.tier == Tier::Interpreted
            && self.chance > 0.0
            && self.likely_callees.last().is_none_or(|last| last.0 != method)
        {
            self.likely_callees.push((method, self.chance));
        }
    }

    pub fn assume(&mut self, assumption: Assumption) {
        if self.tier != Tier::Interpreted {
            self.assumptions.insert(assumption);
        }
    }

    pub fn initialize_for_call(&mut self, method: Method) -> Result<()> {
        method.initialized_by_call()?.into_iter().flatten().try_for_each(|ty| self.initialize(ty))
    }

    /// Returns are completed last, when it is known whether the side stack was used.
    fn finish_returns(&mut self, result: Type) -> Result<()> {
        self.b.handler = None;
        self.finish_exits()?;
        for Arrival { block, mut stack, .. } in std::mem::take(&mut self.frame_mut().returns) {
            self.b.switch_to(block);
            if self.uses_side_stack {
                self.free_side_stack();
            }
            self.return_from_method(result, stack.pop())?;
        }
        Ok(())
    }

    pub fn free_side_stack(&mut self) {
        if let Some(top) = self.side_stack_top {
            let thread = self.b.thread();
            self.b.store(Mem::I64, thread, ThreadContext::SIDE_STACK_TOP, top, Barrier::None);
        }
    }

    pub fn return_from_method(&mut self, result: Type, item: Option<Item>) -> Result<()> {
        let mut values = Values::new();
        match (item, self.result_buffer) {
            (Some(item), Some(buffer)) => self.store(result, Place::in_frame(buffer), item)?,
            (Some(item), None) => values.extend_from_slice(self.coerce(item, result)?.registers()),
            (None, _) => {}
        }
        self.b.terminate(Terminator::Return(values));
        Ok(())
    }

    fn finish(self, body: Option<Arc<Body>>) -> Imported {
        Imported {
            function: self.b.function,
            names: self.b.names,
            sites: self.b.sites,
            frames: self.frames,
            failures: self.failures,
            exits: self.exits,
            sharing: self.sharing,
            assumptions: self.assumptions.into_iter().collect(),
            is_whole: false,
            body,
            outer_clauses: self.regions.iter().map(|region| region.outer).collect(),
            home: self.home,
            variables: Vec::new(),
            is_debuggable: self.tier == Tier::Debuggable,
            has_closed_loop: self.has_closed_loop,
            asks_for_uncommon_sets: self.asks_for_uncommon_sets,
            declined: self.declined,
            likely_callees: self.likely_callees,
            traces: self.tracing.compiled,
        }
    }
}
