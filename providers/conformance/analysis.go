package conformance

import (
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file checks what an analyst's cells need beyond the cell cases.

func restarts(s *subject) {
	session := s.open()
	restart := js("typeof old + require('fs').readFileSync('f')")
	restart.Restart = true
	if !s.desc.Restart {
		s.wantRefusal("a restart", session.session, restart, sandbox.ReasonUnsupported)
		return
	}
	s.wantValue(session.run(js("var old = 1; require('fs').writeFileSync('f', 'kept')")), "")

	refused := restart
	refused.Files = []sandbox.File{{Path: "f/below"}}
	s.wantRefusal("a file beneath a file", session.session, refused, sandbox.ReasonRequest)
	s.wantValue(session.run(js("old")), "1")

	res := session.run(restart)
	s.wantValue(res, "'undefinedkept'")
	want(s, "the state after a restart", res.State, sandbox.State{FreshInterpreter: true, StateKept: true, FilesPersist: true})
	s.wantValue(session.run(js("var young = 2; typeof old")), "'undefined'")
	s.wantValue(session.run(js("young")), "2")

	// The upload has a number in the chain too, so the cell after it is not the sixth.
	session.run(sandbox.Request{FilesOnly: true, Files: []sandbox.File{{Path: "g"}}})
	res = session.run(js("new Error().stack"))
	want(s, "the cell's name in "+res.Value, strings.Contains(res.Value, "cell-7:"), true)
}

const (
	makeWorkbook = `const XLSX = require("xlsx");
const book = XLSX.utils.book_new();
const rows = [["north", 120], ["süd", 340], ["north", 95]];
XLSX.utils.book_append_sheet(book, XLSX.utils.aoa_to_sheet([["region", "amount"], ...rows]), "Sales");
XLSX.writeFile(book, "made.xlsx", { compression: true });`

	analyseWorkbook = `import * as XLSX from "xlsx";
import _ from "lodash";
import * as vega from "vega";
import { compile } from "vega-lite";
const sales = XLSX.utils.sheet_to_json(XLSX.readFile("/mnt/data/sales.xlsx").Sheets.Sales);
const totals = _.map(_.groupBy(sales, "region"), (rows, region) => ({ region, total: _.sumBy(rows, "amount") }));
const encoding = { x: { field: "region" }, y: { field: "total", type: "quantitative" } };
const { spec } = compile({ data: { values: _.cloneDeep(totals) }, mark: "bar", encoding });
display(await new vega.View(vega.parse(spec), { renderer: "none" }).toSVG(), "image/svg+xml");
const book = XLSX.utils.book_new();
XLSX.utils.book_append_sheet(book, XLSX.utils.json_to_sheet(totals), "Totals");
XLSX.writeFile(book, "totals.xlsx");
_.sumBy(totals, "total")`
)

func workbook(s *subject) {
	session := s.open()
	run := func(code string, files ...sandbox.File) sandbox.Result {
		req := js(code)
		req.Files = files
		req.Timeout = 2 * time.Minute // A loaded machine takes long over the packages.
		return session.run(req)
	}
	s.wantValue(run(makeWorkbook), "")
	upload := sandbox.File{Path: "sales.xlsx", Content: must(session.session.ReadFile(s.Context(), "made.xlsx"))}

	res := run(analyseWorkbook, upload)
	s.wantValue(res, "555")
	if len(res.Displays) != 1 || !strings.Contains(string(res.Displays[0].Data), "region: süd; total: 340") {
		s.Errorf("the chart lacks its bar: %.300s", res.Displays)
	}
	isNew := func(file sandbox.FileChange) bool { return file.Path == "totals.xlsx" }
	want(s, "the new workbook is listed", slices.ContainsFunc(res.Files, isNew), true)
	s.wantValue(run(`XLSX.utils.sheet_to_csv(XLSX.readFile("totals.xlsx").Sheets.Totals)`), `'region,total\nnorth,215\nsüd,340'`)
}

func tableText(s *subject) {
	if !slices.Contains(s.desc.Languages, sandbox.LanguagePython) {
		return
	}
	const code = "import pandas as pd\ndf = pd.DataFrame({'v': [7]})\ndisplay(df, df.style.format('{:.1f}'))"
	res := s.fresh(sandbox.Request{Language: sandbox.LanguagePython, Code: code, Timeout: 2 * time.Minute})
	if len(res.Displays) != 2 {
		s.Fatalf("got %d displays and %+v", len(res.Displays), res.Error)
	}
	want(s, "the table's type", res.Displays[0].MIMEType, "text/html")
	want(s, "the table's text", res.Displays[0].Text, "   v\n0  7")
	want(s, "the styled table's text has its format", strings.Contains(res.Displays[1].Text, "7.0"), true)
}
