package importer

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"text/template"

	"golang.org/x/mod/semver"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/gocode"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/manifest"
)

// Project is a Pulumi project that is yet to be written.
type Project struct {
	// Files has the contents by name.
	Files map[string][]byte

	input     *manifest.Set
	options   Options
	settings  []setting
	inGo, all int
}

var (
	//go:embed templates
	templateFiles embed.FS
	templates     = template.Must(template.ParseFS(templateFiles, "templates/*"))

	notWord = regexp.MustCompile(`[^a-z0-9]+`)
)

// word returns text with only lower-case letters, digits and dashes, which are safe in any name, comment and command.
func word(text string) string {
	return cmp.Or(strings.Trim(notWord.ReplaceAllString(strings.ToLower(text), "-"), "-"), "app")
}

func (a *application) project(options Options) (*Project, error) {
	project := &Project{Files: map[string][]byte{}, input: a.Set, options: options, all: len(a.inputs)}
	name := word(options.Name)
	project.settings = a.nameSettings()
	code := newProgram(a, name)
	var kept [][]byte
	for _, in := range a.inputs {
		if in.inGo {
			project.inGo++
			continue
		}
		if a.Live && a.isScaled(in) {
			unstructured.RemoveNestedField(in.Object.Object, "spec", "replicas")
			a.Notef(in, "The replica count is left to the autoscaler.")
		}
		document, err := asYAML(in.Object.Object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", in.Source, err)
		}
		kept = append(kept, document)
		if podOf(in.typed) == nil {
			a.Notef(in, "Kept as YAML, in objects.yaml.")
		}
	}
	for _, release := range a.Releases {
		a.Notef(release, "The first update empties it, so that helm uninstall deletes nothing and runs no hook.")
	}
	config := map[string]any{}
	set := func(key string, value any) { config["kubernetes:"+key] = map[string]any{"value": value} }
	if options.Namespace != "" {
		set("namespace", options.Namespace)
	}
	if options.Context != "" {
		set("context", options.Context)
	}
	var errs []error
	add := func(file string) func([]byte, error) {
		return func(content []byte, err error) { project.Files[file], errs = content, append(errs, err) }
	}
	if len(kept) > 0 {
		// As kubectl does. The provider would delete one to change it.
		set("enableConfigMapMutable", true)
		set("enableSecretMutable", true)
		add("objects.yaml")(bytes.Join(kept, []byte("---\n")), nil)
		add("objects.go")(execute("objects.go.tmpl", map[string]bool{
			"Live":    a.Live,
			"Secrets": slices.ContainsFunc(a.inputs, func(in *input) bool { return !in.inGo && in.Is("v1", "Secret") }),
		}))
	}
	description := map[string]any{"name": name, "runtime": "go"}
	if len(config) > 0 {
		description["config"] = config
	}
	add("Pulumi.yaml")(asYAML(description))
	add("go.mod")(goMod(name), nil)
	if len(a.services) > 0 {
		add("services.go")(gocode.File(code.services()))
	}
	add("main.go")(gocode.File(code.main(len(kept) > 0)))
	add("main_test.go")(gocode.File(code.test(project.settings)))
	add("IMPORT.md")([]byte("# What the import changed\n\n"+project.table(true)), nil)
	return project, errors.Join(errs...)
}

func execute(name string, data any) ([]byte, error) {
	var text bytes.Buffer
	err := templates.ExecuteTemplate(&text, name, data)
	return text.Bytes(), err
}

// goMod asks for the version of the library that has judged the program, if that is a published one.
func goMod(name string) []byte {
	text := "module example.com/" + name + "\n\ngo 1.26\n"
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Sum != "" && semver.IsValid(build.Main.Version) {
		text += "\nrequire " + gocode.Library + " " + build.Main.Version + "\n"
	}
	return []byte(text)
}

// Write writes the files into dir. If one of them exists, it writes none.
func (p *Project) Write(dir string) error {
	names := slices.Sorted(maps.Keys(p.Files))
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("%s exists, and an import never overwrites a file; choose a new folder", filepath.Join(dir, name))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, name := range names {
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return err
		}
		_, err = file.Write(p.Files[name])
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}
