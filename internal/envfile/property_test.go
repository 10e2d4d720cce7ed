package envfile

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const rounds = 5000

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func pick(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

// awkward returns text that is dense in the characters that parsers get wrong.
func awkward(r *rand.Rand) string {
	var text strings.Builder
	for range r.IntN(8) {
		text.WriteString(pick(r, "zqz", "n", " ", "\t", "\n", "\r", "#", "$", "${HOME}", "=", `\`, `"`, "'", "`", "“", "\u00a0", "🔑"))
	}
	return text.String()
}

func TestAnyValueSurvivesQuotingAndSaving(t *testing.T) {
	r := seeded()
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", `\r`)
	for range rounds {
		want := map[string]string{}
		var file string
		for i := range 1 + r.IntN(4) {
			name, value := fmt.Sprintf("NAME_%d", i), awkward(r)
			want[name] = value
			quoted := `"` + escape.Replace(value) + `"`
			if !strings.Contains(value, "\r") && r.IntN(2) == 0 {
				quoted = "'" + strings.ReplaceAll(value, "'", pick(r, `'\''`, `'"'"'`)) + "'"
			}
			file += pick(r, "", "\n", "# it's\n") + pick(r, "", "  ", "export ") + name + pick(r, "=", " = ") +
				quoted + pick(r, "", " ", ` # "note`) + "\n"
		}
		file = strings.TrimSuffix(file, pick(r, "", "\n"))
		file = strings.ReplaceAll(file, "\n", pick(r, "\n", "\r\n"))
		file = pick(r, file, byteOrderMark+file, toUTF16(file, binary.LittleEndian), toUTF16(file, binary.BigEndian))

		got, err := Parse([]byte(file))
		require.NoError(t, err, "%q", file)
		require.Equal(t, want, got.Values, "%q", file)
	}
}

func TestBareValueIsKeptOrRefused(t *testing.T) {
	r := seeded()
	kept := 0
	for range rounds {
		value := "x" + strings.ReplaceAll(awkward(r), "\n", "") + "x"
		got, err := Parse([]byte("A=" + value))
		if err != nil {
			continue
		}
		rest, isPrefix := strings.CutPrefix(value, got.Values["A"])
		require.True(t, isPrefix, "%q became %q", value, got.Values["A"])
		require.Regexp(t, `^$|^[ \t]+#+[ \t]`, rest, "only a comment may be dropped from %q", value)
		kept++
	}
	require.Greater(t, kept, rounds/2)
}

func TestWrappedBase64IsAlwaysRefused(t *testing.T) {
	r := seeded()
	encoders := []func([]byte) string{base64.StdEncoding.EncodeToString, base64.URLEncoding.EncodeToString,
		base32.StdEncoding.EncodeToString}
	for range rounds {
		secret := make([]byte, 26+r.IntN(90))
		for i := range secret {
			secret[i] = byte(r.Uint32())
		}
		text := encoders[r.IntN(len(encoders))](secret)
		at := 32 + r.IntN(len(text)-32)
		file := "KEY=" + pick(r, "", "base64:") + text[:at] + pick(r, "\n", "\r\n", "\n  ", "\n\n", "\\\n", " \\\n") + text[at:]
		_, err := Parse([]byte(file + pick(r, "", " # note", "\nNEXT=1\n")))
		require.Error(t, err, "%q", file)
	}
}

func TestErrorsHoldNoTextFromTheFile(t *testing.T) {
	r := seeded()
	refused := 0
	for range rounds {
		file := "zqz=" + awkward(r) + "\n" + pick(r, "", "zqz=") + awkward(r)
		if _, err := Parse([]byte(file)); err != nil {
			require.Regexp(t, `^line \d+: `, err.Error())
			require.NotContains(t, err.Error(), "zqz")
			refused++
		}
	}
	require.Greater(t, refused, rounds/2)
}
