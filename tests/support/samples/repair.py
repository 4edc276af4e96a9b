from attestmem.ledger.clock import from_micros
from support.samples import SAMPLES

SAMPLES["repair"] = lambda scene: {"apply": True}
SAMPLES["confirm_time"] = lambda scene: {"now": from_micros(scene.memory._store.ledger.now())}
SAMPLES["maintenance.confirm_restore"] = lambda scene: {}
