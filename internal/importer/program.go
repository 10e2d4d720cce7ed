package importer

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/gocode"
)

// identifier is a name in the generated source.
type identifier string

// program prints the Go of a project.
type program struct {
	*application
	name    string
	names   gocode.Names
	printer gocode.Printer
	sources []*source
	shared  []shared
	// functions names the function of each service, and parameters has the versioned sources that it is given.
	functions  map[*service]string
	parameters map[*service][]*source
}

func newProgram(a *application, name string) *program {
	p := &program{
		application: a, name: name, functions: map[*service]string{}, parameters: map[*service][]*source{},
		// These are in the other files, as declarations or as imports.
		names: gocode.NewNames("program", "without", "ctx", "err", "after", "objects", "deployObjects", "object", "deployObject",
			"readSecret", "optionalConfig", "optionalSecret", "base64", "strings", "utilities", "unstructured", "yaml"),
	}
	seen := map[string]bool{}
	for _, s := range a.services {
		p.functions[s] = p.names.New(s.workload.name, "Service")
		// Pulumi's names have no namespace in them.
		name := s.workload.name
		for n := 2; slices.ContainsFunc(s.parts, func(p *part) bool { return seen[logicalID(name, s, p)] }); n++ {
			name = fmt.Sprint(s.workload.name, "-", n)
		}
		for _, part := range s.parts {
			seen[logicalID(name, s, part)] = true
		}
		s.chain.AddIf(name != s.workload.name, "WithLogicalName", name)
	}
	p.sources = a.findSources(p.names)
	byID := map[sourceID]*source{}
	for _, source := range p.sources {
		byID[source.sourceID] = source
		for _, user := range slices.Compact(source.users) {
			if source.versioned != nil {
				p.parameters[user] = append(p.parameters[user], source)
			}
		}
	}
	p.printer.Refer = func(value any) string {
		if name, is := value.(identifier); is {
			return string(name)
		} else if setting, is := value.(secretSetting); is {
			return fmt.Sprintf("config.RequireSecret(ctx, %q)", setting.String)
		} else if variable, is := value.(corev1.EnvVar); is {
			return optionalVariable(variable)
		} else if id, key, is := referenceOf(value); is && key != "" {
			return fmt.Sprintf("%s.Key(%q)", byID[id].variable, key)
		} else if is {
			return byID[id].variable
		}
		return ""
	}
	p.shared = share(a.services, p.printer, p.names, func(call gocode.Call) bool {
		return slices.ContainsFunc(call.Args, func(arg any) bool {
			id, _, is := referenceOf(arg)
			return is && byID[id].versioned != nil
		})
	})
	return p
}

// logicalID tells apart the objects that may share a name in Pulumi. A workload of any kind takes that of its component.
func logicalID(name string, s *service, p *part) string {
	if p.input == s.workload {
		return name
	}
	return p.GetKind() + " " + name + strings.TrimPrefix(p.name, s.workload.name)
}

// optionalVariable prints a variable from a key that may be missing, which no call sets. It returns "" for any other.
func optionalVariable(v corev1.EnvVar) string {
	switch from := ptr.Deref(v.ValueFrom, corev1.EnvVarSource{}); {
	case v.Value != "":
		return ""
	case from.ConfigMapKeyRef != nil && ptr.Deref(from.ConfigMapKeyRef.Optional, false):
		return fmt.Sprintf("optionalConfig(%q, %q, %q)", v.Name, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key)
	case from.SecretKeyRef != nil && ptr.Deref(from.SecretKeyRef.Optional, false):
		return fmt.Sprintf("optionalSecret(%q, %q, %q)", v.Name, from.SecretKeyRef.Name, from.SecretKeyRef.Key)
	default:
		return ""
	}
}

// optionalFunction is given the function's name and the kind of object.
const optionalFunction = `
// %[1]s returns a variable that is set only if the %[2]s has the key.
func %[1]s(name, from, key string) corev1.EnvVar {
	ref := &corev1.%[2]sKeySelector{Key: key, Optional: new(true)}
	ref.Name = from
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{%[2]sKeyRef: ref}}
}
`

// services prints a function for each service, and what they share.
func (p *program) services() string {
	var text strings.Builder
	for _, source := range p.sources {
		if source.versioned == nil {
			fmt.Fprintf(&text, "var %s = %s.Existing[string](pulumi.String(%q))\n", source.variable, source.goPackage(), source.name)
		}
	}
	for _, s := range p.application.services {
		var parameters []string
		for i, source := range p.parameters[s] {
			parameters = append(parameters, source.variable)
			if next := p.parameters[s][i+1:]; len(next) == 0 || next[0].kind != source.kind {
				parameters[i] += fmt.Sprintf(" *%s.%s[string]", source.goPackage(), source.kind)
			}
		}
		fmt.Fprintf(&text, "\nfunc %s(%s) *servicedeploy.ServiceDeployment {\nreturn %s\n}\n",
			p.functions[s], strings.Join(parameters, ", "), p.printer.Chain(s.chain))
	}
	for _, function := range p.shared {
		var calls []string
		for _, call := range function.chain.Calls {
			calls = append(calls, p.printer.Call(call))
		}
		fmt.Fprintf(&text, "\nfunc %s(s *servicedeploy.ServiceDeployment) {\ns.%s\n}\n", function.name, strings.Join(calls, ".\n"))
	}
	for _, function := range [][]any{{"optionalConfig", "ConfigMap"}, {"optionalSecret", "Secret"}} {
		if strings.Contains(text.String(), fmt.Sprint(function[0], "(")) {
			fmt.Fprintf(&text, optionalFunction, function...)
		}
	}
	if strings.Contains(text.String(), "= without(") {
		text.WriteString(`
// without removes a variable that the library sets, and that the manifests did not have.
func without(env []corev1.EnvVar, name string) []corev1.EnvVar {
	return slices.DeleteFunc(env, func(v corev1.EnvVar) bool { return v.Name == name })
}
`)
	}
	return text.String()
}

const returnError = "\nif err != nil {\nreturn err\n}\n"

// main prints the program: the kept objects, the versioned sources, and a group for each namespace.
func (p *program) main(keepsObjects bool) string {
	var text strings.Builder
	text.WriteString("func main() { pulumi.Run(program) }\n\nfunc program(ctx *pulumi.Context) error {\n")
	for _, release := range p.Releases {
		fmt.Fprintf(&text, "if err := servicedeploy.LeaveHelm(ctx, %q, %q); err != nil {\nreturn err\n}\n", release.Namespace, release.Name)
	}
	deploy, declared := ".Deploy(ctx)", keepsObjects
	if len(p.application.services) == 0 {
		return text.String() + "_, err := deployObjects(ctx)\nreturn err\n}\n"
	} else if keepsObjects {
		deploy = ".Deploy(ctx, after)"
		text.WriteString("after, err := deployObjects(ctx)" + returnError)
	}
	for _, source := range p.sources {
		if source.versioned != nil {
			text.WriteString(source.declare(p.printer) + deploy + returnError)
			declared = true
		}
	}
	var namespaces []string
	members, taken := map[string][]*service{}, map[string]bool{}
	for _, s := range p.application.services {
		if members[s.workload.namespace] == nil {
			namespaces = append(namespaces, s.workload.namespace)
		}
		members[s.workload.namespace], taken[s.workload.name] = append(members[s.workload.namespace], s), true
	}
	for i, namespace := range namespaces {
		const longestName = 40
		name := p.name
		if len(namespaces) > 1 && namespace != "" {
			name = namespace
		}
		for name = word(name[:min(len(name), longestName)]); taken[name]; {
			name += "-group"
		}
		taken[name] = true
		group := p.names.New(name, "Group")
		fmt.Fprintf(&text, "%s := servicedeploy.NewGroup(%q)\n", group, name)
		for _, s := range members[namespace] {
			text.WriteString(group + "." + p.add(s) + "\n")
		}
		fmt.Fprintf(&text, "_, err %s %s%s", map[bool]string{false: ":=", true: "="}[declared], group, deploy)
		if declared = true; i < len(namespaces)-1 {
			text.WriteString(returnError)
		}
	}
	return text.String() + "\nreturn err\n}\n"
}

// add prints the call that adds a service to its group.
func (p *program) add(s *service) string {
	var arguments []string
	for _, source := range p.parameters[s] {
		arguments = append(arguments, source.variable)
	}
	call := gocode.Call{
		Name: "Add" + strings.TrimPrefix(s.workload.GetKind(), "Deployment"),
		Args: []any{identifier(p.functions[s] + "(" + strings.Join(arguments, ", ") + ")")},
	}
	if s.workload.GetKind() == "CronJob" {
		call.Args = append(call.Args, s.schedule)
	}
	return p.printer.Call(call)
}

// test prints a test that runs the program under mocks, and looks for each workload.
func (p *program) test(settings []setting) string {
	var options, body string
	if len(settings) > 0 {
		standIns := map[string]string{}
		for _, setting := range settings {
			standIns[setting.name] = "dGVzdA=="
		}
		options = ", deploytest.Config(" + p.printer.Value(standIns) + ")"
	}
	var lookups strings.Builder
	for _, s := range p.application.services {
		api := map[bool]string{true: "appsv1", false: "batchv1"}[s.keepsRunning()]
		name := s.workload.name
		if i := slices.IndexFunc(s.chain.Calls, func(call gocode.Call) bool { return call.Name == "WithLogicalName" }); i >= 0 &&
			s.workload.GetKind() == "Job" {
			name = s.chain.Calls[i].Args[0].(string) // Pulumi names a Job after that.
		}
		fmt.Fprintf(&lookups, "deploytest.Get[%s.%s](t, stack, %q)\n", api, s.workload.GetKind(), s.workload.namespace+"/"+name)
	}
	if body = lookups.String(); body == "" {
		body = "if len(stack.Resources()) == 0 {\nt.Error(\"the program registers nothing\")\n}\n"
	}
	return "func TestTheProgramMakesEachWorkload(t *testing.T) {\nstack := deploytest.Run(t, program" + options + ")\n" + body + "}\n"
}
