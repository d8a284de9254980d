STUDENT = f"{MODELS}/student"


rule distill_train:
    input:
        teacher=TEACHER,
        latents=LATENTS,
        controlnet=CONTROLNET if TRAINS_CONTROL else [],
        controls=CONTROL_IMAGES if TRAINS_CONTROL else [],
    output:
        out=directory(STUDENT),
        curves=directory(f"{WORK}/curves/distill"),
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
    resources:
        **request("distill_train"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule distill:
    input:
        expand(STUDENT, domain=DOMAINS),
