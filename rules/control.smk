# A base that has pretrained ControlNets needs none of this.
TRAINS_CONTROL = not study.pretrained_controlnets
CONTROL_IMAGES = f"{WORK}/control_images"
CONTROLNET = f"{MODELS}/controlnet"


wildcard_constraints:
    # LC-SD needs edge control, beside the kind that the study trains.
    other_kind="|_edges",


rule control_images:
    input:
        frames=FRAMES,
    output:
        out=directory(f"{CONTROL_IMAGES}{{other_kind}}"),
    params:
        **call(
            "diffusion.control_images:make_frame_controls",
            kind=lambda w: plan.control_settings(w).kind,
        ),
    log:
        f"{LOGS}/control_images/{{domain}}{{other_kind}}.log",
    threads: cpus("control_images")
    resources:
        **request("control_images"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule control_train:
    input:
        teacher=TEACHER,
        latents=LATENTS,
        controls=f"{CONTROL_IMAGES}{{other_kind}}",
    output:
        out=directory(f"{CONTROLNET}{{other_kind}}"),
        curves=directory(f"{WORK}/curves/control{{other_kind}}"),
    params:
        **call("diffusion.control:train_control", settings=plan.control_settings, seed=study.seed),
    log:
        f"{LOGS}/control_train/{{domain}}{{other_kind}}.log",
    threads: cpus("control_train")
    resources:
        **request("control_train"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule control:
    input:
        expand(CONTROLNET, domain=DOMAINS if TRAINS_CONTROL else []),
