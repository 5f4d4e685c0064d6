package openapi

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// This file lists a description's operations, and chooses those that the flags ask for.

// operation is one method of one path, as the description has it.
type operation struct {
	method, path string
	// item is the path's Path Item Object, and spec is the method's Operation Object.
	item, spec object
}

func (op operation) String() string {
	if id := op.spec.text("operationId"); id != "" {
		return fmt.Sprintf("%s %s (%s)", op.method, op.path, id)
	}
	return op.method + " " + op.path
}

func (op operation) reads() bool { return op.method == "GET" || op.method == "HEAD" }

func (im *importer) operations() (all []operation) {
	paths := im.root.object("paths")
	for _, path := range paths.keys() {
		if strings.HasPrefix(path, "x-") {
			continue
		}
		item, err := im.resolve(paths[path])
		if err != nil {
			im.note("skipped %s: %v", path, err)
		}
		add := func(method string, spec object) {
			if spec != nil {
				all = append(all, operation{strings.ToUpper(method), path, item, spec})
			}
		}
		for _, method := range []string{"get", "head", "post", "put", "patch", "delete", "options", "trace", "query"} {
			add(method, item.object(method))
		}
		others := item.object("additionalOperations")
		for _, method := range others.keys() {
			add(method, others.object(method))
		}
	}
	return all
}

// A selector is one use of --operation, --tag or --path.
type selector struct {
	flag, value string
	matches     func(operation) bool
}

func (o Options) selectors() (selectors []selector) {
	for _, id := range o.Operations {
		selectors = append(selectors, selector{"--operation", id, func(op operation) bool {
			return op.spec["operationId"] == id
		}})
	}
	for _, tag := range o.Tags {
		selectors = append(selectors, selector{"--tag", tag, func(op operation) bool {
			return slices.Contains(op.spec.texts("tags"), tag)
		}})
	}
	for _, pattern := range o.Paths {
		wildcards := strings.NewReplacer(`\*\*`, `.*`, `\*`, `[^/]*`)
		glob := regexp.MustCompile("^" + wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\ufffd"))) + "$")
		selectors = append(selectors, selector{"--path", pattern, func(op operation) bool {
			return glob.MatchString(op.path)
		}})
	}
	return selectors
}

// choose gives the operations that any selector matches.
func (im *importer) choose(all []operation) (chosen []operation, err error) {
	if len(all) == 0 {
		return nil, errors.New("it describes no operation under paths")
	}
	selectors := im.selectors()
	if len(selectors) == 0 && !im.All {
		return nil, fmt.Errorf("choose among its %d operations with --operation, --tag or --path, or take them with --all", len(all))
	}
	var problems []error
	for _, s := range selectors {
		if !slices.ContainsFunc(all, s.matches) {
			problems = append(problems, fmt.Errorf("%s %q matches no operation", s.flag, s.value))
		} else if !im.AllowWrites && !slices.ContainsFunc(all, func(op operation) bool { return op.reads() && s.matches(op) }) {
			problems = append(problems, fmt.Errorf("%s %q matches no GET or HEAD operation: add --allow-writes to grant the others", s.flag, s.value))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	for _, op := range all {
		selected := im.All || slices.ContainsFunc(selectors, func(s selector) bool { return s.matches(op) })
		if !selected {
			continue
		}
		switch {
		case op.reads() || im.AllowWrites:
			chosen = append(chosen, op)
		default:
			im.note("skipped %s: the grant is read-only without --allow-writes", op)
		}
	}
	return chosen, nil
}

// keepValid returns the calls that pass check, and adds a note for each that does not. It reuses the slice.
func (im *importer) keepValid(calls []*call, check func(*call) error) []*call {
	return slices.DeleteFunc(calls, func(c *call) bool {
		err := check(c)
		if err != nil {
			im.note("skipped %s: %v", c.operation, err)
		}
		return err != nil
	})
}
