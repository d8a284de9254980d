LIGHT = f"{MODELS}/autoencoder"
LIGHT_IF_ENABLED = LIGHT if study.autoencoder.enabled else []


rule autoencoder_train:
    input:
        base=BASE,
        frames=FRAMES,
        latents=LATENTS,
        scenes=SCENES,
    output:
        out=directory(LIGHT),
        curves=directory(f"{WORK}/curves/autoencoder"),
    params:
        **call(
            "diffusion.light:train_light",
            watch=lambda w: study.autoencoder.start and model_digest(study.autoencoder.start),
            settings=study.autoencoder.model_copy(update={"enabled": True}),
            seed=study.seed,
        ),
    log:
        f"{LOGS}/autoencoder_train/{{domain}}.log",
    threads: cpus("autoencoder_train")
    resources:
        **request("autoencoder_train"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule autoencoder:
    input:
        expand(LIGHT, domain=DOMAINS),
