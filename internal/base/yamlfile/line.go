package yamlfile

import (
	"strconv"

	"go.yaml.in/yaml/v3"
)

// Line returns the line of a path of keys and list positions, or of as much of the path
// as the document has.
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
