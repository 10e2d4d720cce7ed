package outputs

import (
	"fmt"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

type takenNames struct{ sync.Map }

// takenName has the parts of a URN that can differ. parent is the parent's pointer, or its qualified type once that is known.
type takenName struct{ parent, resourceType, name string }

// TakeName fails if the program has a resource of that type and name under the same parent, which may be nil.
// fix says what to do about it.
func TakeName(ctx *pulumi.Context, parent pulumi.Resource, resourceType, name, fix string) error {
	names := PerRun[takenNames](ctx)
	duplicate := fmt.Errorf("the program has another with the name %q, so Pulumi would refuse it as a duplicate URN; %s", name, fix)
	if _, taken := names.LoadOrStore(takenName{fmt.Sprintf("%p", parent), resourceType, name}, true); taken {
		return duplicate
	}
	if parent != nil {
		// Two parents of one type collide too. The engine refuses that by itself, once their URNs are known.
		parent.URN().ApplyT(func(urn pulumi.URN) (bool, error) {
			if parsed := resource.URN(urn); parsed.IsValid() {
				if _, taken := names.LoadOrStore(takenName{string(parsed.QualifiedType()), resourceType, name}, true); taken {
					return false, ctx.Log.Warn(duplicate.Error(), nil)
				}
			}
			return true, nil
		})
	}
	return nil
}
