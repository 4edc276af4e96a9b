from support.samples import PRINCIPAL, SAMPLES, TEXT


def noticed(**arguments):
    def sample(scene):
        scene.memory.privacy.add_consumer(PRINCIPAL)
        scene.memory.correct(scene.record.id, f"{TEXT} again")
        return arguments

    return sample


SAMPLES |= {
    "privacy.add_consumer": noticed(principal=PRINCIPAL),
    "privacy.remove_consumer": noticed(principal=PRINCIPAL),
    "privacy.consumers": noticed(),
    "privacy.notices": noticed(),
    "privacy.deliveries": noticed(),
    "privacy.send_notices": noticed(),
    "privacy.acknowledge": None,  # Only a consumer can call it, and it gives nothing.
    "privacy.letter": lambda scene: {"id": scene.request("access")},
}
