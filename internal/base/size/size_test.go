package size

import "testing"

func TestParse(t *testing.T) {
	for text, want := range map[string]int64{
		"4096": 4096, "64 KiB": 64 << 10, "256m": 256 << 20, "1.5GB": 1.5e9, "1Gi": 1 << 30,
		"": 0, "0": 0, "-1": 0, "1,024": 0, "1 furlong": 0, "MiB": 0, "NaN": 0, "1e3": 0,
	} {
		if got, err := Parse(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gave %d, %v", text, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("1.5 MiB")
	f.Fuzz(func(t *testing.T, text string) {
		if n, err := Parse(text); err == nil {
			if again, err := Parse(Format(n)); again != n {
				t.Errorf("%q is %d, which came back as %d, %v", text, n, again, err)
			}
		}
	})
}
