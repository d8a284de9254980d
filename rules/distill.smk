rule distill_train:
    input:
        teacher=paths.teacher,
        latents=paths.latents,
        controlnet=CONTROLNET if TRAINS_CONTROL else [],
        controls=CONTROL_IMAGES if TRAINS_CONTROL else [],
    output:
        out=directory(paths.student),
        curves=directory(fill(paths.curves, method="distill")),
    params:
        **call(
            "diffusion.distill:distill",
            settings=study.distill,
            control_kind=study.control.kind if TRAINS_CONTROL else None,
            seed=study.seed,
        ),
    log:
        f"{LOGS}/distill_train/{{domain}}.log",
    threads: cpus("distill_train")
    priority: FIRST
    resources:
        **request("distill_train"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule distill:
    input:
        expand(paths.student, domain=DOMAINS),
