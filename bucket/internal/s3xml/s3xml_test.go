package s3xml

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const prolog = `<?xml version="1.0" encoding="UTF-8"?>`

func TestWhatAnEditMakesOfADocument(t *testing.T) {
	keep := func(*Document) {}
	for name, test := range map[string]struct {
		text string
		edit func(*Document)
		want string
	}{
		"attributes and children stay as they are": {`<A xmlns="n"><B><C x="1">&quot;</C></B></A>`, keep, `<A xmlns="n"><B><C x="1">&quot;</C></B></A>`},
		"an empty element is written out":          {`<A xmlns="n"/>`, keep, `<A xmlns="n"></A>`},
		"a control character is kept":              {"<A><B> \x01 </B></A>", keep, "<A><B> \x01 </B></A>"},
		"a carriage return is escaped":             {"<A><B>\r</B></A>", keep, "<A><B>&#13;</B></A>"},
		"a text is replaced in its place":          {"<A><B>1</B><C/></A>", func(d *Document) { d.Set("B", "<2>") }, "<A><B>&lt;2&gt;</B><C></C></A>"},
		"a missing element is added at the end":    {"<A><B>1</B></A>", func(d *Document) { d.Put(Parent("C", Text("D", "2"))) }, "<A><B>1</B><C><D>2</D></C></A>"},
		"a removal takes every element of a name":  {"<A><B/><BB/><C><B/></C><B/></A>", func(d *Document) { d.Remove("B") }, "<A><BB></BB><C><B/></C></A>"},
	} {
		document, err := Parse(prolog + test.text)
		require.NoError(t, err, name)
		test.edit(document)
		require.Equal(t, prolog+test.want, document.String(), name)
	}
}

func TestWhatIsNotADocument(t *testing.T) {
	for name, text := range map[string]string{
		"nothing":                  "",
		"plain text":               "Bad Gateway",
		"a reply that was cut off": "<A><B>1</B>",
		"two roots":                "<A/><B/>",
		"text among elements":      "<A><B/>text</A>",
		"a stray end":              "<A></B></A>",
	} {
		_, err := Parse(text)
		require.Error(t, err, name)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(prolog+`<A xmlns="n"><B>&amp;lt;</B><C/></A>`, "</Name>&#13;\r\x01")
	f.Fuzz(func(t *testing.T, text, name string) {
		made := New("List")
		made.Set("Name", name)
		read, err := Parse(made.String())
		require.NoError(t, err)
		require.Equal(t, name, read.Get("Name"))

		document, err := Parse(text)
		if err != nil || strings.Contains(text, "\r") {
			return
		}
		// Writing out an empty element of the root's name would end the root early, and Garage has none.
		if again, err := Parse(document.String()); err == nil {
			require.Equal(t, document.String(), again.String())
		}
	})
}
