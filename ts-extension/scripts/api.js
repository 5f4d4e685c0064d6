// Lists the package's exports for api/record.sh, with a line for each export and member.

import ts from "typescript";
import { inCheckout, manifest, readJson } from "./checkout.js";

const folder = inCheckout("ts-extension");
const config = ts.parseJsonConfigFileContent(readJson(`${folder}/tsconfig.build.json`), ts.sys, folder);
const program = ts.createProgram(config.fileNames, config.options);
const checker = program.getTypeChecker();
const format = ts.TypeFormatFlags.NoTruncation | ts.TypeFormatFlags.UseAliasDefinedOutsideCurrentScope;
const printer = ts.createPrinter({ removeComments: true });

/** Our own types that a listed line names. Exported or not, their shape is part of the API. @type {Set<ts.Symbol>} */
const reached = new Set();
/**
 * Each entry file's sub-path, to put before its types: several declare types of one name.
 * @type {Map<ts.SourceFile, string>}
 */
const prefixes = new Map();

/** @param {ts.Symbol} symbol */
const resolve = (symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);

/** Whether a node is in our hand-written source. api/proto.binpb covers the generated code. @param {ts.Node} node */
const isOurs = (node) => {
  const { fileName } = node.getSourceFile();
  return fileName.startsWith(`${folder}/src/`) && !fileName.startsWith(`${folder}/src/gen/`);
};

/** @param {ts.Declaration} node */
const isHidden = (node) => {
  const name = ts.getNameOfDeclaration(node);
  return ts.getCombinedModifierFlags(node) & ts.ModifierFlags.Private || (name && ts.isPrivateIdentifier(name));
};

/** Adds a type of ours to those that are listed. @param {ts.Symbol | undefined} symbol */
function reach(symbol) {
  const kinds = ts.SymbolFlags.Interface | ts.SymbolFlags.TypeAlias | ts.SymbolFlags.Class;
  if (!symbol) return;
  const target = resolve(symbol);
  if (target.flags & kinds && target.declarations?.some(isOurs)) reached.add(target);
}

/** Notes the types that a declaration names outside its body. @param {ts.Node} node */
function follow(node) {
  if (ts.isTypeReferenceNode(node)) reach(checker.getSymbolAtLocation(node.typeName));
  if (!ts.isBlock(node)) ts.forEachChild(node, follow);
}

/**
 * Prints a node as it is written. The checker's own text is unstable: it orders a union by when it met each member.
 * @param {ts.Node} node
 */
function written(node) {
  follow(node);
  return printer.printNode(ts.EmitHint.Unspecified, node, node.getSourceFile()).replace(/\s+/g, " ");
}

/**
 * Returns a symbol's type, or each of its overloads, so that a new overload only adds a line.
 * @param {ts.Symbol} symbol
 */
function typesOf(symbol) {
  const whole = typeOf(symbol);
  const overloads = checker.getTypeOfSymbol(symbol).getCallSignatures();
  const asArrow = format | ts.TypeFormatFlags.WriteArrowStyleSignature;
  if (overloads.length < 2) return [whole];
  // A lone signature is printed without the "| undefined" of an optional parameter.
  return overloads.map((one) =>
    checker.signatureToString(one, undefined, asArrow).replace(/(\?: \w+) \| undefined/g, "$1"),
  );
}

/** @param {ts.Symbol} symbol */
function typeOf(symbol) {
  const [node] = symbol.declarations ?? [];
  const isProperty = node && (ts.isPropertySignature(node) || ts.isPropertyDeclaration(node));
  if (isProperty && node.type) return written(node.type);
  if (!(symbol.flags & ts.SymbolFlags.Class)) symbol.declarations?.forEach(follow);
  return checker.typeToString(checker.getTypeOfSymbol(symbol), undefined, format);
}

/** Prints a line for each member, and returns the required ones. @param {string} name @param {ts.Type} type */
function listMembers(name, type) {
  const members = type.getProperties().filter((member) => member.declarations?.some((d) => isOurs(d) && !isHidden(d)));
  const required = members.filter((member) => !(member.flags & ts.SymbolFlags.Optional));
  for (const member of members) {
    const readonly = member.declarations?.some((d) => ts.getCombinedModifierFlags(d) & ts.ModifierFlags.Readonly);
    const optional = required.includes(member) ? "" : "?";
    for (const text of typesOf(member))
      console.log(`${name}.${member.name}${optional}: ${text}${readonly ? " (readonly)" : ""}`);
  }
  return required.map((member) => member.name).sort();
}

/** @param {ts.Symbol} symbol @param {ts.Declaration} node */
function listType(symbol, node) {
  const type = checker.getDeclaredTypeOfSymbol(symbol);
  const parameters =
    ts.isClassLike(node) || ts.isInterfaceDeclaration(node) || ts.isTypeAliasDeclaration(node)
      ? node.typeParameters
      : undefined;
  const prefix = prefixes.get(node.getSourceFile()) ?? "";
  const generics = parameters ? `<${parameters.map(written).join(", ")}>` : "";
  const name = prefix + symbol.name + generics;
  if (ts.isTypeAliasDeclaration(node) && !ts.isTypeLiteralNode(node.type)) {
    // A union of literals may be derived from a table, which its text would not show.
    const literals = type.isUnion() && type.types.every((part) => part.isLiteral()) && type.types;
    const parts = literals ? literals.map((part) => checker.typeToString(part)).sort() : [written(node.type)];
    console.log(`${name} = ${parts.join(" | ")}`);
    return;
  }
  const required = listMembers(name, type);
  if (ts.isClassLike(node) || ts.isInterfaceDeclaration(node)) {
    for (const clause of node.heritageClauses ?? []) console.log(`${name} ${written(clause).trim()}`);
  }
  if (!ts.isClassLike(node)) {
    console.log(`${name} requires { ${required.join(", ")} }`);
    return;
  }
  const statics = checker.getTypeOfSymbol(symbol);
  listMembers(`${name} static `, statics);
  for (const signature of statics.getConstructSignatures()) {
    if (signature.declaration) follow(signature.declaration);
    console.log(`${name} new ${checker.signatureToString(signature, undefined, format)}`);
  }
}

for (const [path, target] of Object.entries(manifest.exports)) {
  const entry = `sdk${path.slice(1)}`;
  console.log(entry);
  if (typeof target === "string") continue;
  const source = program.getSourceFile(folder + target.default.replace(/^\.\/dist(.*)\.js$/, "/src$1.ts"));
  const module = source && checker.getSymbolAtLocation(source);
  if (!module) throw new Error(`${path} has no source`);
  prefixes.set(source, `${entry} `);
  for (const exported of checker.getExportsOfModule(module)) {
    const symbol = resolve(exported);
    const typeOnly =
      !(symbol.flags & ts.SymbolFlags.Value) || exported.declarations?.some(ts.isTypeOnlyExportDeclaration);
    const texts = typeOnly ? [`type ${symbol.name}`] : typesOf(symbol);
    for (const text of texts) console.log(`${entry} exports ${exported.name}: ${text}`);
    reach(symbol);
  }
}

// A Set's loop also visits what is added during it.
for (const symbol of reached) for (const node of symbol.declarations ?? []) listType(symbol, node);
