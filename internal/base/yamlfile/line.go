package yamlfile

import (
	"strconv"

	"go.yaml.in/yaml/v3"
)

// Line returns the number of the line that a path of keys and list indexes leads to. If the document has only
// the start of the path, it returns the line of that.
func Line(content []byte, path []string) int {
	var document yaml.Node
	if yaml.Unmarshal(content, &document) != nil || len(document.Content) == 0 {
		return 1
	}
	node := document.Content[0]
	line := node.Line
	for _, step := range path {
		label, child := find(node, step)
		if child == nil {
			break
		}
		node, line = child, label.Line
	}
	return line
}

// find takes one step from a list or a mapping. Label is the node whose line to report: a mapping's key, or a
// list's item itself. A mapping's Content has its keys and values in turn.
func find(node *yaml.Node, step string) (label, child *yaml.Node) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	for i, item := range node.Content {
		if node.Kind == yaml.SequenceNode && step == strconv.Itoa(i) {
			return item, item
		}
		if node.Kind == yaml.MappingNode && i%2 == 0 && item.Value == step {
			return item, node.Content[i+1]
		}
	}
	return nil, nil
}
