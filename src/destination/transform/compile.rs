//! Compiles a filter against jq's library, with guards on the few built-ins that the meter cannot stop.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Def, Term};
use jaq_core::load::{self, Arena, File, Lexer, Loader, Parser};
use jaq_core::native::{self, Fun, bome, v};
use jaq_core::ops::Math;
use jaq_core::path::Part;
use jaq_core::{Compiler, Error, ValR};
use jaq_json::Val;

use super::budget::Metered;
use super::{LARGEST_OUTPUT, require_shallow};

/// These stand in for the built-ins of the same names. The pipe makes each number of a range a step.
const GUARDS: &str = "
    def range($from; $to; $by): unguarded_range($from; $to; $by) | .;
    def fromjson: require_shallow | unguarded_fromjson;
";

pub(super) fn compile(text: &str) -> Result<jaq_core::Filter<Metered>, String> {
    let mut body = parse(text)?;
    guard_products(&mut body);
    let guards = load::parse(GUARDS, |parser| parser.defs()).unwrap_or_default();
    let library = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
    let mut definitions: Vec<Def<&str>> = guards.into_iter().chain(library).collect();
    definitions.push(Def { name: "the_filter", args: Vec::new(), body });
    let arena = Arena::default();
    let modules = Loader::new(definitions).load(&arena, File { code: "the_filter", path: () });
    let modules = modules.map_err(|_| "the filter cannot be loaded")?;
    Compiler::default().with_funs(built_ins()).compile(modules).map_err(|errors| {
        let undefined = errors.iter().flat_map(|(_, undefined)| undefined);
        let messages: Vec<_> = undefined
            .map(|(name, kind)| at(text, name, &format!("there is no {} `{name}`", kind.as_str())))
            .collect();
        messages.join("; ")
    })
}

fn parse(text: &str) -> Result<Term<&str>, String> {
    let expected = |what: &str, rest| at(text, rest, &format!("expected {what}"));
    let first = |mut messages: Vec<String>| messages.drain(..).next().unwrap_or_default();
    let tokens = Lexer::new(text).lex().map_err(|errors| {
        first(errors.iter().map(|(what, rest)| expected(what.as_str(), *rest)).collect())
    })?;
    Parser::new(&tokens).parse(|parser| parser.term()).map_err(|errors| {
        let found = |token| load::lex::Token::opt_as_str(token, text);
        first(errors.iter().map(|(what, token)| expected(what.as_str(), found(*token))).collect())
    })
}

/// The message, with the place of `part` if that is a slice of `text`.
fn at(text: &str, part: &str, message: &str) -> String {
    let offset = part.as_ptr().addr().checked_sub(text.as_ptr().addr());
    let Some(before) = offset.and_then(|offset| text.get(..offset)) else { return message.to_owned() };
    let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
    format!("{message} at line {}, column {column} of the filter", before.matches('\n').count() + 1)
}

fn built_ins() -> impl Iterator<Item = Fun<Metered>> {
    let stock = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    let stock = stock.filter_map(|(name, arguments, run)| match name {
        "env" => None,
        "range" => Some(("unguarded_range", arguments, run)),
        "fromjson" => Some(("unguarded_fromjson", arguments, run)),
        _ => Some((name, arguments, run)),
    });
    stock.chain([
        native::run::<Metered>(("require_shallow", v(0), |(_, value)| {
            let checked = if let Val::TStr(text) = &value { require_shallow(text) } else { Ok(()) };
            bome(checked.map(|()| value).map_err(Error::str))
        })),
        native::run::<Metered>(("guarded_product", v(2), |(mut context, _)| {
            let right = context.pop_var();
            bome(product(context.pop_var(), right))
        })),
    ])
}

/// In jq a string times a number repeats the string, so `.price * .quantity` on a price in quotes
/// would let a body ask for any amount of memory in one step.
fn product(left: Val, right: Val) -> ValR<Val> {
    if let (Val::TStr(text) | Val::BStr(text), times @ Val::Num(_))
    | (times @ Val::Num(_), Val::TStr(text) | Val::BStr(text)) = (&left, &right)
        && *times > Val::from(LARGEST_OUTPUT / text.len().max(1))
    {
        return Err(Error::str("a string is repeated too many times; to multiply it, use `tonumber`"));
    }
    left * right
}

/// Turns each `*` and `*=` into a call of [`product`].
fn guard_products(term: &mut Term<&str>) {
    children(term).into_iter().for_each(guard_products);
    let call = |left, right| Term::Call("guarded_product", vec![left, right]);
    let join = |left, operator, right| Term::BinOp(Box::new(left), operator, Box::new(right));
    *term = match std::mem::take(term) {
        Term::BinOp(left, BinaryOp::Math(Math::Mul), right) => call(*left, *right),
        Term::BinOp(path, BinaryOp::UpdateMath(Math::Mul), factor) => {
            // No filter can spell this name.
            let name = "$*";
            let update = join(*path, BinaryOp::Update, call(Term::Id, Term::Var(name)));
            join(*factor, BinaryOp::Pipe(Some(load::parse::Pattern::Var(name))), update)
        }
        other => other,
    };
}

fn children<'t, 's>(term: &'t mut Term<&'s str>) -> Vec<&'t mut Term<&'s str>> {
    match term {
        Term::Id | Term::Recurse | Term::Num(_) | Term::Break(_) | Term::Var(_) => Vec::new(),
        Term::Str(_, parts) => parts
            .iter_mut()
            .filter_map(|part| if let StrPart::Term(term) = part { Some(term) } else { None })
            .collect(),
        Term::Arr(items) => items.as_deref_mut().into_iter().collect(),
        Term::Obj(fields) => {
            fields.iter_mut().flat_map(|(key, value)| value.iter_mut().chain([key])).collect()
        }
        Term::Neg(inner) | Term::Label(_, inner) => vec![inner],
        Term::BinOp(left, _, right) => vec![left, right],
        Term::Fold(_, items, _, steps) => steps.iter_mut().chain([&mut **items]).collect(),
        Term::TryCatch(body, handler) => handler.as_deref_mut().into_iter().chain([&mut **body]).collect(),
        Term::IfThenElse(branches, otherwise) => branches
            .iter_mut()
            .flat_map(|(test, then)| [test, then])
            .chain(otherwise.as_deref_mut())
            .collect(),
        Term::Def(definitions, rest) => {
            definitions.iter_mut().map(|def| &mut def.body).chain([&mut **rest]).collect()
        }
        Term::Call(_, arguments) => arguments.iter_mut().collect(),
        Term::Path(start, path) => {
            let indexes = path.0.iter_mut().flat_map(|(part, _)| match part {
                Part::Index(index) => [Some(index), None],
                Part::Range(from, to) => [from.as_mut(), to.as_mut()],
            });
            indexes.flatten().chain([&mut **start]).collect()
        }
    }
}
