package broker

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file reads one route of a grants file.

type routeEntry struct {
	Method, Path string
	Query        []string
	Multipart    bool
	Approval     bool
	Redirects    []string
	Limits       limitsEntry
	Changes      *bool
	// Each of these is a word or a mapping. They are nodes so that a key with no value, which would lift a
	// restriction, can be told from one that was left out.
	Params  map[string]yaml.Node
	GraphQL yaml.Node
}

func (r *reader) route(e routeEntry, path ...string) Route {
	route := Route{
		Method:    strings.ToUpper(strings.TrimSpace(e.Method)),
		Path:      e.Path,
		Query:     e.Query,
		Multipart: e.Multipart,
		Approval:  e.Approval,
		Redirects: e.Redirects,
		Changes:   e.Changes,
		Limits:    r.limits(e.Limits, path...),
	}
	if len(e.Params) > 0 {
		route.Params = map[string]Param{}
	}
	var err error
	for _, name := range slices.Sorted(maps.Keys(e.Params)) {
		route.Params[name], err = decodeParam(new(e.Params[name]))
		r.fail(atField(err, "params", name), path...)
	}
	if !e.GraphQL.IsZero() {
		route.GraphQL, err = decodeGraphQLEntry(&e.GraphQL)
		r.fail(atField(err, "graphql"), path...)
	}
	return route
}

func decodeParam(node *yaml.Node) (Param, error) {
	var form Form
	if node.Decode(&form) == nil && form != "" {
		return Param{Form: form}, nil
	}
	var keys map[string]string
	if node.Decode(&keys) == nil && len(keys) == 1 && keys["pattern"] != "" {
		return Param{Pattern: keys["pattern"]}, nil
	}
	return Param{}, errors.New("write urn, timestamp, filename, text, or { pattern: '...' } with the quotes")
}

func decodeGraphQLEntry(node *yaml.Node) (*GraphQL, error) {
	var word string
	if node.Decode(&word) == nil && word == "queries" {
		return &GraphQL{Query: []string{"*"}}, nil
	}
	var lists map[string][]string
	err := node.Decode(&lists)
	fields := &GraphQL{Query: lists["query"], Mutation: lists["mutation"]}
	delete(lists, "query")
	delete(lists, "mutation")
	if err != nil || len(lists) > 0 {
		return nil, errors.New("write queries, or list root fields like { query: [orders], mutation: [refund] }")
	}
	return fields, nil
}
