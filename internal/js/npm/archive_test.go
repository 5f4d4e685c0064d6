package npm

import "testing"

func FuzzOpen(f *testing.F) {
	whole, err := encode(map[string]string{"a": "1"}, links{"": {"a": "a@1/index.js"}}, map[string][]byte{"a@1/index.js": []byte("source")})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(whole)
	f.Add(whole[:len(whole)-1])
	f.Fuzz(func(t *testing.T, data []byte) {
		archive, err := Open(data)
		if err != nil {
			return
		}
		id, _ := Set{archive}.Resolve("", "a")
		source, err := Set{archive}.Source(id)
		if err == nil && string(source) != "source" || err != nil && string(data) == string(whole) {
			t.Errorf("got %q and %v", source, err)
		}
	})
}
